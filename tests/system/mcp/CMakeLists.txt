stepwell_pytest(mcp)
