//! The two interfaces over host pointers: Fortran's and CBLAS.

use crate::function::Function;
use crate::table::{Argument, Role, Routine};

/// CBLAS passes complex numbers through `void` pointers.
fn c_type(element: &str) -> &'static str {
    match element {
        "f32" => "float",
        "f64" => "double",
        _ => "void",
    }
}

fn pointer(function: &mut Function, Argument { name, element, written, .. }: &Argument) {
    let (rust, c) = if *written { ("*mut", "") } else { ("*const", "const ") };
    function.parameter(name, format!("{rust} {element}"), format!("{c}{} *", c_type(element)));
}

/// The body, which leaves any result in `result`.
fn body(
    routine: &Routine,
    function: &Function,
    interface: &str,
    name: &str,
    mut values: Vec<String>,
) -> String {
    let start = routine.result.map_or(String::new(), |result| {
        values.push("&Array::result(Place::host(&raw mut result))".into());
        format!("let mut result = {result}::default(); ")
    });
    format!(
        "{start}host::call::<{interface}>({name}, {}, #[inline(always)] |site| {});",
        function.names(),
        routine.call(&values)
    )
}

pub fn fortran(routine: &Routine) -> Function {
    let name = format!("{}{}", routine.prefix, routine.name);
    let mut function = Function::new(format!("{name}_"));
    let mut values = Vec::from_iter(routine.has_layout().then(|| "Layout::ColumnMajor".to_owned()));
    for argument in &routine.arguments {
        let name = &argument.name;
        match argument.role {
            Role::Flag(_) => function.parameter(name, "*const u8", ""),
            Role::Size | Role::Count => function.parameter(name, "*const c_int", ""),
            _ => pointer(&mut function, argument),
        }
        argument.stride().inspect(|stride| function.parameter(stride, "*const c_int", ""));
        values.push(match argument.role {
            Role::Flag(flag) => {
                format!("Fortran::{flag}({name:?}, (*{name}).to_ascii_uppercase().into())?")
            }
            Role::Size => format!("host::size({name:?}, *{name})?"),
            Role::Count => format!("host::count(*{name})"),
            Role::Factor => format!("*{name}"),
            _ => argument.array(format!("Place::host({name})"), |stride| format!("*{stride}")),
        });
    }
    function.body =
        body(routine, &function, "Fortran", &format!("c\"{:6}\"", name.to_uppercase()), values);
    if let Some(result) = routine.result {
        function.result = Some((result.into(), String::new()));
        function.body += " result";
    }
    function
}

pub fn cblas(routine: &Routine) -> Function {
    let returns_complex = routine.result.is_some_and(|result| result.starts_with('c'));
    let suffix = if returns_complex { "_sub" } else { "" };
    let mut function = Function::new(format!("cblas_{}{}{suffix}", routine.prefix, routine.name));
    let mut values = Vec::new();
    for argument in routine.with_layout() {
        let (name, element) = (&argument.name, argument.element);
        let is_value =
            matches!(argument.role, Role::Factor | Role::Element) && !element.starts_with('c');
        match argument.role {
            Role::Flag(flag) => {
                let enumeration = if flag.ends_with("transpose") { "transpose" } else { name };
                function.parameter(name, "c_int", format!("CBLAS_{}", enumeration.to_uppercase()));
            }
            Role::Size | Role::Count => function.parameter(name, "c_int", "int"),
            _ if is_value => function.parameter(name, element, c_type(element)),
            _ => pointer(&mut function, &argument),
        }
        argument.stride().inspect(|stride| function.parameter(stride, "c_int", "int"));
        values.push(match argument.role {
            Role::Flag(flag) => format!("Cblas::{flag}({name:?}, {name})?"),
            Role::Size => format!("host::size({name:?}, {name})?"),
            Role::Count => format!("host::count({name})"),
            Role::Factor => format!("{}{name}", if is_value { "" } else { "*" }),
            Role::Element => {
                argument.array(format!("Place::host(&raw const {name})"), |stride| stride)
            }
            _ => argument.array(format!("Place::host({name})"), |stride| stride),
        });
    }
    function.body = body(routine, &function, "Cblas", &format!("c\"{}\"", function.name), values);
    match routine.result {
        Some(result) if returns_complex => {
            function.parameter("dot", format!("*mut {result}"), "void *");
            function.body += " *dot = result;";
        }
        Some("u32") => {
            function.result = Some(("usize".into(), "CBLAS_INDEX".into()));
            function.body += " result.saturating_sub(1) as usize";
        }
        Some(result) => {
            function.result = Some((result.into(), c_type(result).into()));
            function.body += " result";
        }
        None => {}
    }
    function
}
