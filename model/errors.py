"""The errors that users are meant to read."""


class XnorforgeError(Exception):
    """An error whose message names the cause and the next step."""


class InputError(XnorforgeError, ValueError):
    """A file, option or request that cannot be used. Commands exit with status 2."""


class ToolError(XnorforgeError):
    """An outside program is missing or could not run. Commands exit with status 2."""


class CheckError(XnorforgeError):
    """A check ran and failed, such as timing or a simulation. Commands exit with status 1."""
