stepwell_pytest(eval)
