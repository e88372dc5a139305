"""Parts of TensorRT that scripts subclass or call in passing, and that have nothing to do here."""

from __future__ import annotations

from typing import Any

import ranvier
from ranvier.tensorrt._types import CalibrationAlgoType


class IInt8Calibrator:
    """It can be subclassed and given to a config, which warns that it is never called."""

    _algorithm = CalibrationAlgoType.ENTROPY_CALIBRATION_2

    def get_algorithm(self) -> CalibrationAlgoType:
        return self._algorithm


class IInt8EntropyCalibrator2(IInt8Calibrator):
    pass


class IInt8EntropyCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8MinMaxCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.MINMAX_CALIBRATION


class IInt8LegacyCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.LEGACY_CALIBRATION


class IPluginRegistry:
    """It lists no creators: to Ranvier, a plugin is an operator like any other."""

    plugin_creator_list: tuple[Any, ...] = ()
    all_creators: tuple[Any, ...] = ()

    def get_plugin_creator(self, type: str, version: str, plugin_namespace: str = "") -> None:
        return None

    get_creator = get_plugin_creator

    def load_library(self, plugin_path: str) -> str:
        """Raises for a library that was not written for Ranvier, since there is no logger to tell."""
        ranvier.load_plugin(plugin_path)
        return plugin_path


def get_plugin_registry() -> IPluginRegistry:
    return IPluginRegistry()


def init_libnvinfer_plugins(logger: object, namespace: str) -> bool:
    return True
