//! An exported function, as Rust and as C.

#[derive(Default)]
pub struct Function {
    pub name: String,
    /// Each one's name and its types in Rust and in C.
    parameters: Vec<(String, String, String)>,
    /// Its types in Rust and in C.
    pub result: Option<(String, String)>,
    pub body: String,
}

impl Function {
    pub fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn parameter(
        &mut self,
        name: impl Into<String>,
        rust: impl Into<String>,
        c: impl Into<String>,
    ) {
        self.parameters.push((name.into(), rust.into(), c.into()));
    }

    pub fn sizes(&mut self, names: &str) {
        names.split(' ').for_each(|name| self.parameter(name, "usize", "size_t"));
    }

    /// The parameters' names, as an array in Rust.
    pub fn names(&self) -> String {
        format!("&{:?}", self.parameters.iter().map(|(name, ..)| name).collect::<Vec<_>>())
    }

    /// A call of it with its own parameters.
    pub fn call(&self) -> String {
        let names: Vec<&str> = self.parameters.iter().map(|(name, ..)| name.as_str()).collect();
        format!("{}({})", self.name, names.join(", "))
    }

    pub fn rust(&self) -> String {
        let Self { name, parameters, result, body } = self;
        let parameters: Vec<String> =
            parameters.iter().map(|(name, rust, _)| format!("{name}: {rust}")).collect();
        let (parameters, result) =
            (parameters.join(", "), result.as_ref().map_or("()", |(rust, _)| rust));
        format!(
            "#[unsafe(no_mangle)]\nunsafe extern \"C-unwind\" fn {name}({parameters}) -> {result} {{\n    {body}\n}}\n"
        )
    }

    pub fn c(&self) -> String {
        const WIDTH: usize = 100;
        let mut lines =
            vec![format!("{} {}(", self.result.as_ref().map_or("void", |(_, c)| c), self.name)];
        for (index, (name, _, c)) in self.parameters.iter().enumerate() {
            let end = if index + 1 == self.parameters.len() { ");" } else { "," };
            let (text, gap) =
                (format!("{c} {name}{end}").replace("* ", "*"), if index == 0 { "" } else { " " });
            match lines.last_mut() {
                Some(line) if line.len() + text.len() < WIDTH => *line += &(gap.to_owned() + &text),
                _ => lines.push(format!("    {text}")),
            }
        }
        lines.join("\n") + "\n"
    }
}
