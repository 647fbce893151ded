"""Reads the names of NetCDF files from standard input.
Writes each variable of numbers as netCDF4 decodes it: a line with its name, its size and a tolerance,
then its values as f64 with NaN where they are masked. Text comes without its padding, with a zero
byte after each item."""
import sys
import warnings

import netCDF4
import numpy


def variables(group, prefix=""):
    for name, variable in group.variables.items():
        yield prefix + name, variable
    for name, child in group.groups.items():
        yield from variables(child, f"{prefix}{name}/")


def texts(variable):
    if variable.dtype is str:
        return [text.encode() for text in numpy.ravel(variable[...])]
    variable.set_auto_chartostring(False)
    variable.set_auto_mask(False)
    characters = numpy.atleast_1d(variable[...])
    rows = (characters[index].tobytes() for index in numpy.ndindex(characters.shape[:-1]))
    return [row.split(b"\0")[0].rstrip(b" ") for row in rows]


warnings.simplefilter("ignore")
for path in sys.stdin.read().splitlines():
    out = sys.stdout.buffer
    out.write(f"file\t{path}\n".encode())
    with netCDF4.Dataset(path) as dataset:
        for name, variable in variables(dataset):
            if variable.dtype is str or variable.dtype.kind == "S":
                joined = b"".join(text + b"\0" for text in texts(variable))
                out.write(f"text\t{name}\t{len(joined)}\n".encode() + joined)
                continue
            values = numpy.ma.asarray(variable[...])
            # netCDF4 unpacks in the attributes' type, which is often f32.
            packed = {"scale_factor", "add_offset"} & set(variable.ncattrs())
            tolerance = 2.0**-22 if packed and values.dtype == numpy.float32 else 0
            out.write(f"variable\t{name}\t{values.size}\t{tolerance}\n".encode())
            out.write(values.astype("f8").filled(numpy.nan).tobytes())
