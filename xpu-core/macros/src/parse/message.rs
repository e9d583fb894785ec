//! `assert!`, `println!` and the other macros that kernels have.

use quote::ToTokens;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Ident, Lit, LitStr, Macro, Pat, Result, Token};

use super::pattern::Arm;
use super::scope::Parser;
use super::tree::{block, literal};
use super::{as_ident, refuse, without_parentheses};
use crate::ast::{Expr, Kind, Report, Statement};
use crate::lower::support_at;

/// As many as the IR's messages take.
const MAX_VALUES: usize = 8;

impl Parser {
    pub fn macro_call(&mut self, call: &Macro) -> Result<Kind> {
        let name = call.path.segments.last().map(|it| it.ident.to_string()).unwrap_or_default();
        if name == "matches" {
            return self.matches(call);
        }
        if !["println", "assert", "assert_eq", "assert_ne"].contains(&name.as_str())
            && !is_panic(call)
        {
            let known = "`assert!`, `assert_eq!`, `assert_ne!`, `panic!`, `unreachable!`, `println!` and `matches!`";
            return refuse(&call.path, format!("a kernel's macros are {known}"));
        }
        let arguments =
            call.parse_body_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated)?;
        let (arguments, span): (Vec<_>, _) = (arguments.iter().collect(), call.path.span());
        let mut statements = Vec::new();
        let (holds, message, default) = match (name.as_str(), &arguments[..]) {
            ("println", []) => return Ok(Kind::Report(plain(false, "", Vec::new(), span))),
            ("println", message) => return self.message(false, message).map(Kind::Report),
            (_, message) if is_panic(call) => {
                let report = match message {
                    [] => plain(true, &format!("reached `{name}!()`"), Vec::new(), span),
                    _ => self.message(true, message)?,
                };
                let support = support_at(&self.support, span);
                let any_value = literal(quote::quote_spanned!(span=> #support::blank()), span);
                return Ok(
                    block(vec![Statement::Expr(Kind::Report(report).at(span))], any_value).kind
                );
            }
            ("assert", [condition, message @ ..]) => {
                let text = quoted(condition.to_token_stream().to_string());
                (self.expr(condition)?, message, plain(true, &text, Vec::new(), span))
            }
            (_, [left, right, message @ ..]) => {
                let (comparison, symbol) =
                    if name == "assert_eq" { ("eq", "==") } else { ("ne", "!=") };
                let text = quoted(format!(
                    "{} {symbol} {}",
                    left.to_token_stream(),
                    right.to_token_stream()
                ));
                let sides = self.all([*left, *right])?.into_iter();
                let sides: Vec<_> = sides.map(|it| self.keep(it, &mut statements)).collect();
                let holds = sides[0].clone().compare(comparison, sides[1].clone());
                (holds, message, plain(true, &(text + ", with {:?} and {:?}"), sides, span))
            }
            _ => return refuse(call, "this assertion needs more arguments"),
        };
        let report = if message.is_empty() { default } else { self.message(true, message)? };
        Ok(block(statements, holds.unary("not").then([Kind::Report(report).at(span)])).kind)
    }

    /// A format string and its arguments.
    fn message(&mut self, is_assertion: bool, arguments: &[&syn::Expr]) -> Result<Report> {
        let syn::Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) =
            without_parentheses(arguments[0])
        else {
            return refuse(arguments[0], "expected a format string");
        };
        let mut values = Vec::new();
        for argument in &arguments[1..] {
            values.push(match argument {
                syn::Expr::Assign(it) => (as_ident(&it.left).cloned(), self.borrowed(&it.right)?),
                _ => (None, self.borrowed(argument)?),
            });
        }
        for name in captured(text) {
            if values.iter().all(|(given, _)| given.as_ref() != Some(&name)) {
                values.push((Some(name.clone()), self.borrowed(&syn::parse_quote!(#name))?));
            }
        }
        if values.len() > MAX_VALUES {
            return refuse(text, format!("a kernel's message shows at most {MAX_VALUES} values"));
        }
        Ok(Report { is_assertion, text: text.clone(), values })
    }

    fn matches(&mut self, call: &Macro) -> Result<Kind> {
        let (value, pattern, guard) = call.parse_body_with(|input: ParseStream<'_>| {
            let (value, _): (syn::Expr, Token![,]) = (input.parse()?, input.parse()?);
            let pattern = Pat::parse_multi_with_leading_vert(input)?;
            let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<syn::Expr>());
            input.parse::<Option<Token![,]>>()?;
            Ok((value, pattern, guard.transpose()?))
        })?;
        let arm = Arm { pattern: &pattern, guard: guard.as_ref(), body: &syn::parse_quote!(true) };
        self.arms(&value, &[arm], Some(literal(quote::quote!(false), call.span())))
    }
}

/// Whether it is a macro that has any type.
pub fn is_panic(call: &Macro) -> bool {
    call.path.segments.last().is_some_and(|it| it.ident == "panic" || it.ident == "unreachable")
}

fn plain(is_assertion: bool, text: &str, values: Vec<Expr>, span: proc_macro2::Span) -> Report {
    let values = values.into_iter().map(|value| (None, value)).collect();
    Report { is_assertion, text: LitStr::new(text, span), values }
}

/// Source text, as a part of a format string.
fn quoted(code: String) -> String {
    format!("`{}`", code.replace('{', "{{").replace('}', "}}"))
}

/// The `x` of each `{x}` or `{x:?}`.
fn captured(text: &LitStr) -> Vec<Ident> {
    let unescaped = text.value().replace("{{", "");
    let names = unescaped.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
    let names = names.filter_map(|name| syn::parse_str::<Ident>(name).ok());
    names.map(|name| Ident::new(&name.to_string(), text.span())).collect()
}
