# Generated from src/contract by `scripts/node scripts/write-python-sdk.ts`. Do not edit.
from berth._wire.error import BerthError

__all__ = [
    "AlreadyExistsError",
    "BuildFailedError",
    "ConflictError",
    "DeadlineExceededError",
    "DiskFullError",
    "ForbiddenError",
    "GuestError",
    "IdempotencyMismatchError",
    "InUseError",
    "InternalError",
    "InvalidArchiveError",
    "InvalidArgumentError",
    "KeyConflictError",
    "MachineFailedError",
    "MachineNotRunningError",
    "MethodNotAllowedError",
    "NoCapacityError",
    "NoSuchFileError",
    "NotFoundError",
    "OutcomeUnknownError",
    "PermissionDeniedError",
    "PersonHasControlError",
    "QuotaExceededError",
    "RateLimitedError",
    "TooLargeError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnsupportedError",
]


class InvalidArgumentError(BerthError):
    code = "invalid_argument"


class UnauthenticatedError(BerthError):
    code = "unauthenticated"


class ForbiddenError(BerthError):
    code = "forbidden"


class PermissionDeniedError(BerthError):
    code = "permission_denied"


class QuotaExceededError(BerthError):
    code = "quota_exceeded"


class NotFoundError(BerthError):
    code = "not_found"


class NoSuchFileError(BerthError):
    code = "file_not_found"


class MethodNotAllowedError(BerthError):
    code = "method_not_allowed"


class AlreadyExistsError(BerthError):
    code = "already_exists"


class ConflictError(BerthError):
    code = "conflict"


class InUseError(BerthError):
    code = "in_use"


class KeyConflictError(BerthError):
    code = "key_conflict"


class OutcomeUnknownError(BerthError):
    code = "outcome_unknown"


class MachineNotRunningError(BerthError):
    code = "machine_not_running"


class MachineFailedError(BerthError):
    code = "machine_failed"


class PersonHasControlError(BerthError):
    code = "person_has_control"


class TooLargeError(BerthError):
    code = "too_large"


class IdempotencyMismatchError(BerthError):
    code = "idempotency_mismatch"


class InvalidArchiveError(BerthError):
    code = "invalid_archive"


class BuildFailedError(BerthError):
    code = "build_failed"


class UnsupportedError(BerthError):
    code = "unsupported"


class RateLimitedError(BerthError):
    code = "rate_limited"


class InternalError(BerthError):
    code = "internal"


class GuestError(BerthError):
    code = "guest_error"


class NoCapacityError(BerthError):
    code = "no_capacity"


class UnavailableError(BerthError):
    code = "unavailable"


class DeadlineExceededError(BerthError):
    code = "deadline_exceeded"


class DiskFullError(BerthError):
    code = "disk_full"
