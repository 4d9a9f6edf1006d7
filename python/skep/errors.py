"""One exception for each thing that a caller can do about a failure."""


class Error(Exception):
    """Any failure of skep."""


class BadRequest(Error):
    """Correct the request or its input. As it is, it will fail again."""


class BrokenClaim(Error):
    """The rows would break a key or a layout that their table declares. Nothing was written."""


class Transient(Error):
    """Try again later. It met another process, a full disk or a server that did not answer."""


class Bug(Error):
    """Neither the request nor the data is known to be at fault."""
