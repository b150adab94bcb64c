import time


def wait_until(condition, timeout=120, interval=0.02):
    """Polls `condition` until it returns a true value, and returns that value. Times are in seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(interval)
    return value
