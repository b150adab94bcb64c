import subprocess


def run_sql(url, statements):
    """Runs `statements` on the PostgreSQL database at `url`, and returns the unaligned output."""
    command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url]
    completed = subprocess.run(command, input=statements, capture_output=True, text=True, timeout=240)
    assert completed.returncode == 0, completed.stderr
    return completed.stdout.strip()
