"""The failures that a user is told about, each with its exit status."""


class RaysearchError(Exception):
    """The search could not finish. What it had done is kept."""

    exit_status = 1


class InputError(RaysearchError):
    """A search file, an argument or a data set is wrong; the message says how."""

    exit_status = 2


class StorageError(RaysearchError):
    """A store is full or out of reach. That is no trial's fault, so the search stops and can resume."""


class Stopped(KeyboardInterrupt):
    """A signal asked the process to stop. Libraries that swallow `Exception` let this through."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.exit_status = 128 + signal_number
