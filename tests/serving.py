"""A review's server, in a thread of the test's own process."""

import threading
import time
from contextlib import contextmanager

from fewtag.review.server import Server


def settled(session):
    assert session.wait(
        lambda: session.gallery.done == len(session.gallery) and not session.busy, 60
    )
    assert session.problem is None
    return session


@contextmanager
def serving(review):
    server = Server(0)
    with review.open() as session:
        thread = threading.Thread(target=server.run, args=(review, session))
        thread.start()
        while not (server.runner and server.runner.started):
            time.sleep(0.01)
        try:
            yield server, session
        finally:
            server.runner.should_exit = True
            thread.join()
