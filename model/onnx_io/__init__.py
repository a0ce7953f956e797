"""Binary networks from ONNX, QONNX and Brevitas, and back out to QONNX."""

from .brevitas_module import import_brevitas
from .comparison import Cause, Difference
from .exporter import export_onnx, to_onnx
from .importer import ImportResult, import_onnx

__all__ = [
    "Cause",
    "Difference",
    "ImportResult",
    "export_onnx",
    "import_brevitas",
    "import_onnx",
    "to_onnx",
]
