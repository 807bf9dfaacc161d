"""Every error that a user is meant to read."""


class ProxyError(Exception):
    """Its message names the cause. Over HTTP it takes the dialect's error shape."""

    status = 500
    code = "internal_error"

    def __init__(self, message: str, *, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param
        self.headers: dict[str, str] = {}


class ConfigError(ProxyError):
    code = "bad_config"


class BadRequest(ProxyError):
    status = 400
    code = "invalid_request"


class CannotFit(BadRequest):
    code = "context_length_exceeded"


class NotFound(ProxyError):
    status = 404
    code = "not_found"


class TooLarge(ProxyError):
    status = 413
    code = "request_too_large"


class UnknownEncoding(ProxyError):
    status = 415
    code = "unsupported_encoding"


class NoWebSockets(ProxyError):
    status = 426
    code = "upgrade_not_supported"


class Overloaded(ProxyError):
    status = 503
    code = "overloaded"


class BrokenPlan(ProxyError):
    """A step made a plan that breaks a promise. Such a prompt is never sent."""

    code = "broken_plan"


class UpstreamFailed(ProxyError):
    status = 502
    code = "upstream_failed"


class StoreUnavailable(ProxyError):
    status = 503
    code = "store_unavailable"


class UpstreamSilent(UpstreamFailed):
    status = 504
    code = "upstream_timeout"


class UpstreamLoop(ProxyError):
    status = 508
    code = "upstream_loop"
