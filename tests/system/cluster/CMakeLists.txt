# These tests restart the server, so conftest.py starts a cluster of their own.
stepwell_pytest(cluster)
