"""A fake CuPy module, backed by NumPy, that compiles the CUDA kernels for the CPU.

Warps run sequentially, and the threads of a warp are coroutines that yield at each shuffle. It covers all of the CUDA
code path except CuPy and the GPU themselves.
"""

import ctypes
import functools
import re
import subprocess
import tempfile
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

PRELUDE = """
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>
#define __global__
struct Index { unsigned x; } blockIdx, blockDim, threadIdx;
struct char4 { signed char x, y, z, w; };
struct float4 { float x, y, z, w; };
static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
static int min(int left, int right) { return left < right ? left : right; }
static int max(int left, int right) { return left > right ? left : right; }

struct Lane { jmp_buf state; bool is_running; unsigned shuffle_count, masks[2]; float values[2]; };
static Lane lanes[32];
static jmp_buf scheduler;
static void** arguments;

__attribute__((noinline)) static void switch_context(jmp_buf from, jmp_buf to) { if (!_setjmp(from)) _longjmp(to, 1); }

// Abort unless both lanes execute the same shuffle with the same mask, which contains them both.
static float __shfl_xor_sync(unsigned mask, float value, int offset) {
    unsigned index = threadIdx.x % 32, count = lanes[index].shuffle_count++;
    lanes[index].values[count % 2] = value, lanes[index].masks[count % 2] = mask;
    switch_context(lanes[index].state, scheduler);
    Lane& source = lanes[index ^ offset];
    if (!(mask >> index & 1) || source.shuffle_count <= count || source.masks[count % 2] != mask) abort();
    return source.values[count % 2];
}
"""
LAUNCHER = """
static void run_lane() {
    for (Lane& lane = lanes[threadIdx.x];; lane.is_running = false) {
        switch_context(lane.state, scheduler);
        CALL_KERNEL;
    }
}

__attribute__((constructor)) static void create_lanes() {
    static char stacks[32][1 << 17];
    for (threadIdx.x = 0; threadIdx.x < 32; ++threadIdx.x) {
        ucontext_t context;
        getcontext(&context);
        context.uc_stack.ss_sp = stacks[threadIdx.x], context.uc_stack.ss_size = sizeof stacks[0];
        makecontext(&context, run_lane, 0);
        if (!_setjmp(scheduler)) setcontext(&context);
    }
}

static void run_warp(unsigned first_thread) {
    unsigned running[32], running_count = 32;
    for (unsigned index = 0; index < 32; ++index)
        running[index] = index, lanes[index].is_running = true, lanes[index].shuffle_count = 0;
    while (unsigned count = running_count) {
        running_count = 0;
        for (unsigned position = 0; position < count; ++position) {
            unsigned index = running[position];
            threadIdx.x = first_thread + index;
            switch_context(scheduler, lanes[index].state);
            if (lanes[index].is_running) running[running_count++] = index;
        }
    }
}

extern "C" void launch(unsigned blocks, unsigned threads, void** kernel_arguments) {
    blockDim.x = threads, arguments = kernel_arguments;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
        for (unsigned first_thread = 0; first_thread < threads; first_thread += 32) run_warp(first_thread);
}
"""
DTYPES = {
    "long long": np.int64,
    "int": np.int32,
    "char4": np.int8,
    "float": np.float32,
    "float4": np.float32,
    "double": np.float64,
}
ARRAY_FUNCTIONS = ("clip", "concatenate", "matmul", "maximum", "rint", "sqrt", "where", "sort", "argsort")


class OutOfMemoryError(MemoryError):
    pass


def unwrap_device_array(value):
    """Return the NumPy data of `value`. Like CuPy, accept host scalars but reject host arrays."""
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if isinstance(value, tuple | list):
        return tuple(map(unwrap_device_array, value))
    return value.data if isinstance(value, FakeDeviceArray) else value


class FakeDeviceArray(NDArrayOperatorsMixin):
    """Like a CuPy array, this rejects host arrays as operands and converts to one only through `asnumpy`."""

    def __init__(self, data):
        self.data = data

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs, out=()):
        inputs = unwrap_device_array(inputs)
        if ufunc is np.matmul:
            assert inputs[0].ndim == inputs[1].ndim == 2, "CuPy would copy both operands"
        return FakeDeviceArray(getattr(ufunc, method)(*inputs, **({"out": unwrap_device_array(out)} if out else {})))

    def __getitem__(self, key):
        return FakeDeviceArray(self.data[unwrap_device_array(key)])

    def __setitem__(self, key, value):
        self.data[unwrap_device_array(key)] = unwrap_device_array(value)

    def __len__(self):
        return len(self.data)

    def __iter__(self):
        return map(FakeDeviceArray, self.data)

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "nbytes"):
            return getattr(self.data, name)
        if name in ("reshape", "swapaxes", "sum", "max", "copy", "astype"):
            return lambda *arguments, **options: FakeDeviceArray(getattr(self.data, name)(*arguments, **options))
        if name == "T":
            return FakeDeviceArray(self.data.T)
        raise AttributeError(name)


@functools.cache
def compile_raw_kernel(source, name):
    signature = re.search(rf"{name}\((.*?)\)", source, re.DOTALL)[1]
    parameters = re.findall(r"\s*(?:const )?([\w ]+?)(\*?) \w+(?:,|$)", signature)
    macros = dict(re.findall(r"#define (\w+) (.*)", source))
    casts = [f"{'' if star else '*'}({c_type}*)arguments[{index}]" for index, (c_type, star) in enumerate(parameters)]
    program = PRELUDE + source + LAUNCHER.replace("CALL_KERNEL", f"{name}({', '.join(casts)})")
    with tempfile.TemporaryDirectory() as directory:
        library = Path(directory, f"{name}.so")
        # Fortified builds reject a longjmp to another stack.
        command = ["c++", "-O2", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", "-x", "c++", "-o", library, "-"]
        subprocess.run(command, input=program, text=True, check=True)
        launch = ctypes.PyDLL(str(library)).launch  # PyDLL holds the GIL, which protects the global variables.

    def launch_kernel(grid, block, arguments):
        assert grid[0] > 0 and block[0] % 32 == 0
        arrays = [np.asarray(argument) for argument in unwrap_device_array(arguments)]
        for array, (c_type, star) in zip(arrays, parameters, strict=True):
            assert array.flags.c_contiguous and bool(array.ndim) == bool(star)
            assert array.dtype == DTYPES[macros.get(c_type, c_type)]
        launch(*grid, *block, (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays)))

    return launch_kernel


def wrap_array_function(function):
    def call_function(*arguments, **options):
        options = {name: unwrap_device_array(value) for name, value in options.items()}
        return FakeDeviceArray(function(*unwrap_device_array(arguments), **options))

    return call_function


def build_fake_cupy(device_count=1, free_bytes=1 << 34, pool_limit=0, fault=None):
    """Return a fake `cupy` module. Live arrays count against `free_bytes`; every allocation raises `fault` if set."""
    live_arrays = weakref.WeakValueDictionary()

    def get_used_bytes():
        return sum(array.nbytes for array in list(live_arrays.values()))

    def wrap_allocator(function):
        def allocate_array(*arguments):
            if fault:
                raise fault
            array = function(*arguments)
            if get_used_bytes() + array.nbytes > min(free_bytes, pool_limit or free_bytes):
                raise OutOfMemoryError
            live_arrays[id(array)] = array
            return FakeDeviceArray(array)

        return allocate_array

    runtime = SimpleNamespace(
        getDeviceCount=lambda: device_count, memGetInfo=lambda: (free_bytes - get_used_bytes(), free_bytes)
    )
    pool = SimpleNamespace(free_all_blocks=lambda: None, get_limit=lambda: pool_limit, used_bytes=get_used_bytes)
    return SimpleNamespace(
        asarray=wrap_allocator(np.array),
        zeros=wrap_allocator(np.zeros),
        ones=wrap_allocator(np.ones),
        arange=wrap_allocator(np.arange),
        empty=wrap_allocator(lambda shape, dtype: np.full(shape, np.nan, dtype)),  # NaN exposes unwritten elements.
        asnumpy=lambda array: np.array(array.data),
        RawKernel=compile_raw_kernel,
        cuda=SimpleNamespace(runtime=runtime, memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError)),
        get_default_memory_pool=lambda: pool,
        **{name: wrap_array_function(getattr(np, name)) for name in ARRAY_FUNCTIONS},
    )
