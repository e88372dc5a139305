from __future__ import annotations

import os
from dataclasses import dataclass

import ranvier
from ranvier import _core
from ranvier._build import Source
from ranvier.tensorrt._logger import ILogger, Log
from ranvier.tensorrt._network import INetworkDefinition
from ranvier.tensorrt._types import ErrorCode, Resource, data_type_of


@dataclass(frozen=True)
class ParserError:
    _code: ErrorCode
    _description: str
    _node: int = -1
    _node_name: str = ""
    _node_operator: str = ""

    def code(self) -> ErrorCode:
        return self._code

    def desc(self) -> str:
        return self._description

    def node(self) -> int:
        """Its index in the main graph, or that of the loop or branch around it. -1 where no node is at fault."""
        return self._node

    def node_name(self) -> str:
        return self._node_name

    def node_operator(self) -> str:
        return self._node_operator

    def file(self) -> str:
        return "ranvier"

    def line(self) -> int:
        return 0

    def func(self) -> str:
        return "parse"

    def __str__(self) -> str:
        place = f"In node {self._node} with name: {self._node_name} and operator: {self._node_operator}"
        return f"{place} ({self.func()}): {self._code.name}: {self._description}"

    __repr__ = __str__


class OnnxParser(Resource):
    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        self.flags = 0
        self._network = network
        self._log = Log(logger)
        self._errors: list[ParserError] = []

    def parse(self, model: bytes, path: str | None = None) -> bool:
        """`path` is the model's own file, beside which its external data lies."""
        contents = bytes(memoryview(model))
        if path and os.path.isfile(path) and os.path.getsize(path) == len(contents):
            with open(path, "rb") as file:
                if file.read() == contents:
                    return self.parse_from_file(path)
        return self._parse(contents)

    parse_with_weight_descriptors = parse

    def parse_from_file(self, model: str | os.PathLike[str]) -> bool:
        return self._parse(os.fspath(model))

    @property
    def num_errors(self) -> int:
        return len(self._errors)

    def get_error(self, index: int) -> ParserError | None:
        return self._errors[index] if 0 <= index < len(self._errors) else None

    def clear_errors(self) -> None:
        self._errors.clear()

    def supports_operator(self, op_name: str) -> bool:
        return op_name in _core.operator_names()

    def get_used_vc_plugin_libraries(self) -> list[str]:
        return []

    def set_flag(self, flag: int) -> None:
        self.flags |= 1 << flag

    def clear_flag(self, flag: int) -> None:
        self.flags &= ~(1 << flag)

    def get_flag(self, flag: int) -> bool:
        return bool(self.flags >> flag & 1)

    def _parse(self, source: Source) -> bool:
        code = ErrorCode.MODEL_DESERIALIZE_FAILED
        try:
            model = ranvier.Model(source)
            code = ErrorCode.INVALID_GRAPH
            engine = ranvier.build(model, threads=1)
            code = ErrorCode.UNSUPPORTED_GRAPH
            for port in engine.inputs + engine.outputs:
                data_type_of(port)
        except ranvier.Error as error:
            errors = self._faults_in(source, model) if code == ErrorCode.INVALID_GRAPH else []
            for each in errors or [ParserError(code, str(error))]:
                self._errors.append(each)
                self._log.error("OnnxParser.parse", each)
            return False
        self._network._take(source, model, engine.outputs)
        return True

    def _faults_in(self, source: Source, model: ranvier.Model) -> list[ParserError]:
        indices = {name: index for index, (name, *_) in enumerate(model._core.nodes())}
        errors = []
        for fault in ranvier.check(source).faults:
            places = [f"in node '{place.node}' ({place.operator})" for place in reversed(fault.within)]
            text = ": ".join(filter(None, [fault.subject, " ".join(places), fault.message]))
            text += f"; {fault.remedy}" if fault.remedy else ""
            if fault.node is None or fault.operator is None:
                errors.append(ParserError(ErrorCode.INVALID_GRAPH, text))
                continue
            code = ErrorCode.INVALID_NODE if self.supports_operator(fault.operator) else ErrorCode.UNSUPPORTED_NODE
            index = indices.get(fault.within[0].node if fault.within else fault.node, -1)
            errors.append(ParserError(code, text, index, fault.node, fault.operator))
        return errors
