//! clBLAS's routines.

use crate::function::Function;
use crate::table::{Role, Routine};

fn c_type(element: &str) -> &'static str {
    match element {
        "f32" => "cl_float",
        "f64" => "cl_double",
        "c32" => "FloatComplex",
        _ => "DoubleComplex",
    }
}

fn flag_type(flag: &str) -> &'static str {
    match flag {
        "layout" => "clblasOrder",
        "side" => "clblasSide",
        "triangle" => "clblasUplo",
        "diagonal" => "clblasDiag",
        _ => "clblasTranspose",
    }
}

/// Adds a buffer and its offset, and gives their `Place`.
pub fn buffer(function: &mut Function, name: &str) -> String {
    function.parameter(name, "Handle", "cl_mem");
    function.sizes(&format!("off{name}"));
    format!("Place::OpenCl({name}, off{name})")
}

/// Adds a wait list, and gives it as a value.
pub fn wait_list(function: &mut Function) -> &'static str {
    function.parameter("wait_count", "u32", "cl_uint");
    function.parameter("wait_list", "*const Handle", "const cl_event *");
    function.result = Some(("c_int".into(), "clblasStatus".into()));
    "WaitList { count: wait_count, events: wait_list }"
}

/// The function, if clBLAS has it.
pub fn function(routine: &Routine) -> Option<Function> {
    if routine.is_extension || matches!(routine.function, "dsdot" | "sdsdot") {
        return None;
    }
    let (index, precision) = routine.prefix.split_at(usize::from(routine.prefix.starts_with('i')));
    let (first, second) = precision.split_at(1);
    let mut function =
        Function::new(format!("clblas{index}{}{second}{}", first.to_uppercase(), routine.name));
    let (mut values, mut result) = (Vec::new(), None);
    for argument in routine.with_layout() {
        let name = &argument.name;
        values.push(match argument.role {
            Role::Flag(flag) => {
                function.parameter(name, "c_int", flag_type(flag));
                format!("ClBlas::{flag}({name:?}, {name})?")
            }
            Role::Size | Role::Count => {
                function.sizes(name);
                result = routine
                    .result
                    .map(|_| format!("&Array::result({})", buffer(&mut function, "result")));
                name.clone()
            }
            Role::Factor => {
                function.parameter(name, argument.element, c_type(argument.element));
                name.clone()
            }
            _ => argument.array(buffer(&mut function, name), |stride| stride),
        });
        match argument.stride() {
            Some(ld) if argument.role == Role::Matrix => function.sizes(&ld),
            Some(increment) => function.parameter(increment, "c_int", "int"),
            None => {}
        }
    }
    values.extend(result);
    if routine.has_scratch {
        function.parameter("scratch", "Handle", "cl_mem");
    }
    function.parameter("queue_count", "u32", "cl_uint");
    function.parameter("queues", "*const Handle", "cl_command_queue *");
    let waits = wait_list(&mut function);
    function.parameter("events", "*mut Handle", "cl_event *");
    function.body = format!(
        "clblas::call(queue_count, queues, {waits}, events, |site| {})",
        routine.call(&values)
    );
    Some(function)
}
