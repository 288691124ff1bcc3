"""How workers and their driver talk. Unlike `ray.train.report`, it neither blocks nor involves other ranks."""

import os
import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ray

CALL_SECONDS = {True: 0.25, False: 2.0}
"""By whether the worker is rank 0, which must hear of a stop at once and passes it on."""


@ray.remote(num_cpus=0)
class Mailbox:
    """It belongs to the driver, and ends with it. Messages stay sealed, so that it imports nothing for them."""

    def __init__(self) -> None:
        self.messages: list[bytes] = []
        self.stop = False

    def post(self, message: bytes) -> bool:
        self.messages.append(message)
        return self.stop

    def empty(self, stop: bool) -> list[bytes]:
        messages, self.messages, self.stop = self.messages, [], stop
        return messages


def collect(mailbox: Any, stop: bool) -> list[Any]:
    """The driver's end: what has been posted since the last call. `stop` is what workers then hear."""
    return list(map(pickle.loads, ray.get(mailbox.empty.remote(stop))))


class Link:
    """A worker's end. It calls in with `news()` regularly, and ends the worker if the mailbox has gone."""

    def __init__(self, mailbox: Any, rank: int) -> None:
        self.mailbox, self.rank = mailbox, rank
        self.news: Callable[[], Any] = lambda: None
        self.stop = threading.Event()
        threading.Thread(target=self._call_in, daemon=True).start()

    def tell(self, message: Any) -> None:
        self.mailbox.post.remote(pickle.dumps(message))

    def deliver(self, message: Any) -> None:
        """Returns once this message, and all before it, have arrived."""
        try:
            if ray.get(self.mailbox.post.remote(pickle.dumps(message))):
                self.stop.set()
        except ray.exceptions.ActorDiedError:
            os._exit(1)  # nobody is waiting for this work, and another job may be about to take the run over
        except ray.exceptions.ActorUnavailableError:
            pass  # the network may mend

    def _call_in(self) -> None:
        while True:
            news = None
            with suppress(Exception):  # a metric that cannot be read must not keep this worker from hearing of a stop
                news = self.news()
            self.deliver(news)
            time.sleep(CALL_SECONDS[self.rank == 0])
