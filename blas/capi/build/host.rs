//! The two interfaces over host pointers: Fortran's and CBLAS.

use crate::function::Function;
use crate::table::{Argument, Role, Routine};

/// The width of an interface's integers.
#[derive(Clone, Copy)]
pub struct Integers {
    rust: &'static str,
    c: &'static str,
    /// The end of its symbols, as Julia and NumPy name them.
    suffix: &'static str,
    fortran_handler: &'static str,
}

pub const INTEGERS: [Integers; 2] = [
    Integers { rust: "c_int", c: "int", suffix: "", fortran_handler: "Fortran" },
    Integers { rust: "i64", c: "int64_t", suffix: "64_", fortran_handler: "Fortran64" },
];

impl Integers {
    /// A position from 1 has only 32 bits in the library, so a wider one is found from 0.
    fn fit(self, routine: &Routine) -> Routine {
        match routine.function {
            "iamax" if self.rust == "i64" => {
                Routine { function: "iamax_from_zero", result: Some("u64"), ..routine.clone() }
            }
            _ => routine.clone(),
        }
    }
}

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

/// An `Option<Cost>`, from the parameters of `interface`.
fn cost(routine: &Routine, interface: &str) -> String {
    let is_fortran = interface != "Cblas";
    let (multiplications, elements) = match routine.cost {
        "cpu" => return "None".into(),
        cost => cost.split_once(',').unwrap_or(("0.0", "0.0")),
    };
    let mut text = String::new();
    for Argument { name, .. } in routine.arguments.iter().filter(|it| it.role == Role::Size) {
        text += &format!("let {name} = {}{name} as f64; ", if is_fortran { "*" } else { "" });
    }
    if routine.cost.contains("order") {
        let is_left = if is_fortran {
            "(*side).eq_ignore_ascii_case(&b'L')"
        } else {
            "side == Cblas::SIDES[0]"
        };
        text += &format!("let order = if {is_left} {{ m }} else {{ n }}; ");
    }
    let dtype = format!("{}::DTYPE", routine.scalar);
    format!(
        "{{ {text}Some(Cost {{ dtype: {dtype}, multiplications: {multiplications}, elements: {elements} }}) }}"
    )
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
        "{start}host::call::<{interface}>({name}, {}, || {}, #[inline(always)] |site| {});",
        function.names(),
        cost(routine, interface),
        routine.call(&values)
    )
}

pub fn fortran(routine: &Routine, integers: Integers) -> Function {
    let routine = &integers.fit(routine);
    let integer = format!("*const {}", integers.rust);
    let name = format!("{}{}", routine.prefix, routine.name);
    let mut function = Function::new(format!("{name}_{}", integers.suffix));
    let mut values = Vec::from_iter(routine.has_layout().then(|| "Layout::ColumnMajor".to_owned()));
    for argument in &routine.arguments {
        let name = &argument.name;
        match argument.role {
            Role::Flag(_) => function.parameter(name, "*const u8", ""),
            Role::Size | Role::Count => function.parameter(name, &integer, ""),
            _ => pointer(&mut function, argument),
        }
        argument.stride().inspect(|stride| function.parameter(stride, &integer, ""));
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
    function.body = body(
        routine,
        &function,
        integers.fortran_handler,
        &format!("c\"{:6}\"", name.to_uppercase()),
        values,
    );
    if let Some(result) = routine.result {
        function.result = Some((result.into(), String::new()));
        function.body += " result";
        if result == "u64" {
            function.body += " + u64::from(*n > 0 && *incx > 0)";
        }
    }
    function
}

/// A Fortran function as a subroutine that stores its result, which the reference's CBLAS is built on.
pub fn subroutine(routine: &Routine) -> Option<Function> {
    let mut function = fortran(routine, INTEGERS[0]);
    function.body = format!("*result = {};", function.call());
    function.name = format!("{}{}sub_", routine.prefix, routine.name);
    let (result, _) = function.result.take()?;
    function.parameter("result", format!("*mut {result}"), "");
    Some(function)
}

pub fn cblas(routine: &Routine, integers: Integers) -> Function {
    let routine = &integers.fit(routine);
    let returns_complex = routine.result.is_some_and(|result| result.starts_with('c'));
    let suffix = if returns_complex { "_sub" } else { "" };
    let mut function = Function::new(format!(
        "cblas_{}{}{suffix}{}",
        routine.prefix, routine.name, integers.suffix
    ));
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
            Role::Size | Role::Count => function.parameter(name, integers.rust, integers.c),
            _ if is_value => function.parameter(name, element, c_type(element)),
            _ => pointer(&mut function, &argument),
        }
        argument.stride().inspect(|stride| function.parameter(stride, integers.rust, integers.c));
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
        Some("u64") => {
            function.result = Some(("usize".into(), "CBLAS_INDEX".into()));
            function.body += " result as usize";
        }
        Some(result) => {
            function.result = Some((result.into(), c_type(result).into()));
            function.body += " result";
        }
        None => {}
    }
    function
}
