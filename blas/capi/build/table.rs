//! Reads `routines.txt`.

/// One routine in one precision.
#[derive(Clone)]
pub struct Routine {
    pub prefix: &'static str,
    pub name: &'static str,
    pub function: &'static str,
    /// The element type and the type of its parts, in Rust.
    pub scalar: &'static str,
    pub real: &'static str,
    pub arguments: Vec<Argument>,
    pub result: Option<&'static str>,
    pub has_scratch: bool,
    pub cost: &'static str,
    pub is_extension: bool,
}

#[derive(Clone)]
pub struct Argument {
    pub name: String,
    pub role: Role,
    /// The type of its elements, in Rust.
    pub element: &'static str,
    pub written: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A choice, which the `Flags` method of this name decodes.
    Flag(&'static str),
    Size,
    /// A size of level 1, where a negative one is no error.
    Count,
    Factor,
    Matrix,
    Packed,
    Vector,
    Elements,
    /// Elements that CBLAS takes by value.
    Element,
}

pub fn parse(table: &'static str) -> Vec<Routine> {
    let rows = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut routines, mut is_extension) = (Vec::new(), false);
    for row in rows {
        match row.split('|').map(str::trim).collect::<Vec<_>>()[..] {
            ["[extensions]"] => is_extension = true,
            [prefixes, name, function, arguments, ref cost @ ..] => {
                let cost = cost.first().copied().unwrap_or_default();
                routines.extend(prefixes.split(' ').map(|prefix| Routine {
                    cost,
                    is_extension,
                    ..Routine::new(prefix, name, function, arguments)
                }));
            }
            _ => panic!("bad row: {row}"),
        }
    }
    routines
}

impl Routine {
    fn new(
        prefix: &'static str,
        name: &'static str,
        function: &'static str,
        words: &'static str,
    ) -> Self {
        let (scalar, real) = match prefix {
            _ if prefix.contains('z') => ("c64", "f64"),
            _ if prefix.contains('c') => ("c32", "f32"),
            _ if prefix.ends_with('d') => ("f64", "f64"),
            _ => ("f32", "f32"),
        };
        let result = words.split(' ').find_map(|word| match word.strip_prefix('=')? {
            "scalar" => Some(scalar),
            "real" => Some(real),
            "double" => Some("f64"),
            _ => Some("u32"),
        });
        let argument = |word: &'static str| {
            let bare = word.trim_end_matches('!');
            let (bare, qualifier) = bare.split_once(':').unwrap_or((bare, ""));
            let role = match bare {
                "trans" | "transb" if qualifier == "symmetric" => Role::Flag("symmetric_transpose"),
                "trans" | "transb" if qualifier == "hermitian" => Role::Flag("hermitian_transpose"),
                "trans" if qualifier == "copy" => Role::Flag("copy_transpose"),
                "layout" => Role::Flag("layout"),
                "trans" | "transb" => Role::Flag("transpose"),
                "side" => Role::Flag("side"),
                "uplo" => Role::Flag("triangle"),
                "diag" => Role::Flag("diagonal"),
                "n" if !words.contains('A') => Role::Count,
                "m" | "n" | "k" | "kl" | "ku" | "stridea" | "strideb" | "stridec" | "count" => {
                    Role::Size
                }
                "A" | "B" | "C" => Role::Matrix,
                "AP" => Role::Packed,
                "X" | "Y" => Role::Vector,
                _ if bare.starts_with('*') => Role::Elements,
                _ if bare.starts_with('&') => Role::Element,
                _ => Role::Factor,
            };
            let name = bare.trim_start_matches(['*', '&']).to_lowercase();
            let element = if qualifier == "real" { real } else { scalar };
            Argument { name, role, element, written: word.ends_with('!') }
        };
        let arguments =
            words.split(' ').filter(|word| !word.starts_with('=') && *word != "scratch");
        let (arguments, has_scratch) =
            (arguments.map(argument).collect(), words.ends_with("scratch"));
        Self {
            prefix,
            name,
            function,
            scalar,
            real,
            arguments,
            result,
            has_scratch,
            cost: "",
            is_extension: false,
        }
    }

    /// Whether it has a layout that Fortran's arguments do not give.
    pub fn has_layout(&self) -> bool {
        self.arguments[0].name != "layout"
            && self
                .arguments
                .iter()
                .any(|argument| matches!(argument.role, Role::Matrix | Role::Packed))
    }

    /// Its arguments for an interface that starts with the layout.
    pub fn with_layout(&self) -> Vec<Argument> {
        let layout = Argument {
            name: "layout".into(),
            role: Role::Flag("layout"),
            element: self.real,
            written: false,
        };
        self.has_layout().then_some(layout).into_iter().chain(self.arguments.clone()).collect()
    }

    /// The call of its function in `src/routines/`.
    pub fn call(&self, arguments: &[String]) -> String {
        let is_generic = !matches!(self.function, "dsdot" | "sdsdot");
        let types = if is_generic { format!("::<{}>", self.scalar) } else { String::new() };
        format!("routines::{}{types}(site, {})", self.function, arguments.join(", "))
    }
}

impl Argument {
    /// The name of its leading dimension or increment.
    pub fn stride(&self) -> Option<String> {
        match self.role {
            Role::Matrix => Some(format!("ld{}", self.name)),
            Role::Vector => Some(format!("inc{}", self.name)),
            _ => None,
        }
    }

    /// An `Array` of `src/site.rs` at `place`, with `stride` for the value of its stride.
    pub fn array(&self, place: String, stride: impl Fn(String) -> String) -> String {
        let (name, written) = (&self.name, self.written);
        let stride = self.stride().map_or("1".into(), |it| format!("{} as isize", stride(it)));
        format!(
            "&Array {{ name: {name:?}, place: {place}, stride: {stride}, read: true, written: {written} }}"
        )
    }
}
