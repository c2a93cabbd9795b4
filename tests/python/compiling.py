"""`compile` through the C ABI, for Python functions of tensors."""

import ctypes as c

from binding import Handle, Tensor, TensorList, array, sized, struct

Function = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.POINTER(Handle), c.c_size_t, c.POINTER(TensorList))
CompileOptions = struct(size=c.c_size_t, cache_size=c.c_size_t)
FunctionCall = struct(
    size=c.c_size_t,
    function=Function,
    state=c.c_void_p,
    arguments=c.POINTER(Handle),
    argument_count=c.c_size_t,
    key=c.c_void_p,
    key_count=c.c_size_t,
)


def shared(library, handles):
    """Handles of its own for some that are borrowed."""
    # Indexing would give pointers that live in the array's own memory.
    handles = [c.pointer(handle.contents) for handle in handles]
    for handle in handles:
        library.raw.tenon_tensor_retain(handle)
    return handles


def take_list(runtime, raw, lenders):
    handles = shared(runtime.library, raw.tensors[: raw.count])
    runtime.library.raw.tenon_tensor_list_release(c.byref(raw))
    return [runtime.tensor(handle, lenders) for handle in handles]


def call_with(runtime, function, arguments, use):
    """Gives `use` a TenonFunctionCall. What the function raises is raised here."""
    library, raised = runtime.library, []

    def run(_state, given, count, results):
        try:
            returned = function(*(Tensor(library, x, None) for x in shared(library, given[:count])))
            handles = array(Handle, [x.handle for x in returned])
            library.call("tensor_list_new", handles, c.c_size_t(len(returned)), results)
        except BaseException as error:
            raised.append(error)
            library.raw.tenon_error_new.restype = c.c_void_p
            return library.raw.tenon_error_new(15, b"the function raised an exception")
        return None

    call = sized(
        FunctionCall,
        function=Function(run),
        arguments=array(Handle, [x.handle for x in arguments]),
        argument_count=len(arguments),
    )
    try:
        return use(call)
    finally:
        if raised:
            raise raised[0]


class Compiled:
    """`function` takes tensors and returns a list of them."""

    def __init__(self, runtime, function):
        self.runtime, self.function = runtime, function
        options = sized(CompileOptions, cache_size=4)
        self.handle = runtime.library.result(c.c_void_p, "compiled_new", options)

    def __del__(self):
        self.runtime.library.raw.tenon_compiled_release(self.handle)

    def __call__(self, *arguments):
        arguments = [*map(self.runtime.wrap, arguments)]

        def use(call):
            return self.runtime.library.result(TensorList, "compiled_call", self.handle, call)

        return take_list(
            self.runtime, call_with(self.runtime, self.function, arguments, use), arguments
        )
