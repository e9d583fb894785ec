//! clBLAS's copies and fills: each action on each shape, blocking or not.

use crate::clblas::{buffer, wait_list};
use crate::function::Function;

pub fn all() -> impl Iterator<Item = Function> {
    let actions = ["Write", "Read", "Copy", "Fill"].into_iter();
    let pairs =
        actions.flat_map(|action| ["Vector", "Matrix", "SubMatrix"].map(|shape| (action, shape)));
    pairs.flat_map(|(action, shape)| ["", "Async"].map(|suffix| transfer(action, shape, suffix)))
}

fn transfer(action: &str, shape: &str, suffix: &str) -> Function {
    let mut function = Function::new(format!("clblas{action}{shape}{suffix}"));
    let is_fill = action == "Fill";
    if shape == "Vector" {
        function.sizes("rows");
    } else {
        function.parameter("layout", "c_int", "clblasOrder");
    }
    if shape == "Matrix" && !is_fill {
        function.sizes("rows columns");
    }
    function.sizes("element_size");
    let mut operands = vec![operand(
        &mut function,
        shape,
        "a",
        (action == "Write").then_some("const void *"),
        suffix == "Async" && is_fill,
    )];
    if !is_fill {
        operands.push(operand(
            &mut function,
            shape,
            "b",
            (action == "Read").then_some("void *"),
            false,
        ));
    }
    if shape == "SubMatrix" || shape == "Matrix" && is_fill {
        function.sizes("rows columns");
    }
    if is_fill {
        function.parameter("pattern", "Handle", "const void *");
        operands.push("pattern".into());
    }
    function.parameter("queue", "Handle", "cl_command_queue");
    let waits = wait_list(&mut function);
    if suffix == "Async" {
        function.parameter("event", "*mut Handle", "cl_event *");
    }
    let size = if shape == "Vector" {
        "layout: ClBlas::LAYOUTS[1], columns: 1"
    } else {
        "layout, columns"
    };
    let event = if suffix == "Async" { "Some(event)" } else { "None" };
    function.body = format!(
        "Transfer {{ {size}, rows, element_size, queue, waits: {waits}, event: {event} }}.{}({})",
        if is_fill { "fill" } else { "copy" },
        operands.join(", ")
    );
    function
}

/// Adds one side of a transfer, and gives its `Window`. clBLAS declares one corner as `int`.
fn operand(
    function: &mut Function,
    shape: &str,
    name: &str,
    host: Option<&str>,
    int_corner: bool,
) -> String {
    let place = match host {
        None => buffer(function, name),
        Some(c_type) => {
            function.parameter(name, "Handle", c_type);
            function.sizes(&format!("off{name}"));
            format!("Place::host({name}.wrapping_byte_add(off{name}.wrapping_mul(element_size)))")
        }
    };
    if shape == "Vector" {
        return format!("Window::whole({place}, rows)");
    }
    function.sizes(&format!("ld{name}"));
    if shape == "Matrix" {
        return format!("Window::whole({place}, ld{name})");
    }
    function.sizes(&format!("{name}_rows {name}_columns"));
    let (rust, c) = if int_corner { ("c_int", "int") } else { ("usize", "size_t") };
    function.parameter(format!("{name}_top"), rust, c);
    function.parameter(format!("{name}_left"), rust, c);
    format!(
        "Window {{ place: {place}, ld: ld{name}, size: [{name}_rows, {name}_columns], \
         corner: [{name}_top as usize, {name}_left as usize] }}"
    )
}
