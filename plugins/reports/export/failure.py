"""The error that every exporter raises."""


class ExportFailed(Exception):
    """A file could not be built.

    The message says why and what to do, in the document's language.
    """

    EXIT_CODE = 3
    """The exit code by which the child process says that its output is such a message."""
