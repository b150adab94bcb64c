stepwell_pytest(http_api)
