from ranvier import Error


class _Status(Error):
    _status = "1 : FAIL"

    def __str__(self) -> str:
        return f"[ONNXRuntimeError] : {self._status} : {super().__str__()}"


class Fail(_Status):
    pass


class InvalidArgument(_Status):
    _status = "2 : INVALID_ARGUMENT"


class NoSuchFile(_Status):
    _status = "3 : NO_SUCHFILE"


class RuntimeException(_Status):
    _status = "6 : RUNTIME_EXCEPTION"


class InvalidProtobuf(_Status):
    _status = "7 : INVALID_PROTOBUF"


class InvalidGraph(_Status):
    _status = "10 : INVALID_GRAPH"


class MissingInput(Error, ValueError):
    pass


class BindingError(_Status, RuntimeError):
    """I/O binding reports every failure as a RuntimeError."""
