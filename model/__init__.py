"""Integer networks, their files and golden model, data sets, training, and ONNX in and out."""

from .coding import Column, InputCoding, Levels
from .errors import CheckError, InputError, ToolError, XnorforgeError
from .layers import Conv, Pool, Scores
from .network import Network

__all__ = [
    "CheckError",
    "Column",
    "Conv",
    "InputCoding",
    "InputError",
    "Levels",
    "Network",
    "Pool",
    "Scores",
    "ToolError",
    "XnorforgeError",
]
