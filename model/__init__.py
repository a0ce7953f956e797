"""Integer networks, their files and golden model, data sets, training, and ONNX in and out."""

from .coding import Column, InputCoding, Levels
from .data import Data, Samples, load_data, samples_for
from .errors import CheckError, InputError, ToolError, XnorforgeError
from .layers import Conv, Pool, Scores
from .network import Network

__all__ = [
    "CheckError",
    "Column",
    "Conv",
    "Data",
    "InputCoding",
    "InputError",
    "Levels",
    "Network",
    "Pool",
    "Samples",
    "Scores",
    "ToolError",
    "XnorforgeError",
    "load_data",
    "samples_for",
]
