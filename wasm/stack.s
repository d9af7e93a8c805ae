# Each thread's instance has its own stack pointer, which a worker points at memory set aside for it.
# Emscripten's function for this has changed its name between versions.
.globaltype __stack_pointer, i32
.globl setStack
.export_name setStack, setStack
.no_dead_strip setStack
setStack:
  .functype setStack (i32) -> ()
  local.get 0
  global.set __stack_pointer
  end_function
