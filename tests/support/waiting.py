import time

# Only a broken run waits this long, so it can be generous to a busy machine.
PATIENCE_S = 60


def wait_for(condition, what, patience_s=PATIENCE_S):
    """Returns the condition's first true value."""
    __tracebackhide__ = True
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < patience_s, f"waited {patience_s} s for {what}"
        time.sleep(min(0.001 + waited / 10, 0.05))
    return value
