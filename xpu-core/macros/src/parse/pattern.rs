//! `match`, `if let` and the other uses of patterns, reduced to tests and `let`s.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Ident, Member, Pat, Path, RangeLimits, Result};

use super::scope::{Binding, Parser};
use super::tree::{all_of, block, declare, variable};
use super::{is_type_name, refuse};
use crate::ast::{Expr, Kind, Statement};

/// What a pattern asks of a value, and the names that it gives to its parts. Taking a part of the
/// wrong variant is harmless, so neither need wait for the other.
#[derive(Default)]
pub struct Matched {
    pub tests: Vec<Expr>,
    names: Vec<Named>,
}

/// A name, whether it is `mut`, and its part of the value.
type Named = (Ident, bool, Expr);

/// What runs if a pattern matches and its guard holds.
pub struct Arm<'a> {
    pub pattern: &'a Pat,
    pub guard: Option<&'a syn::Expr>,
    pub body: &'a syn::Expr,
}

/// A kernel copies what Rust would borrow, so `&` in a pattern changes nothing.
pub fn without_reference(pattern: &Pat) -> &Pat {
    match pattern {
        Pat::Reference(it) => without_reference(&it.pat),
        Pat::Paren(it) => without_reference(&it.pat),
        _ => pattern,
    }
}

impl Parser {
    /// Evaluates what is matched into a temporary.
    pub fn scrutinee(
        &mut self,
        expr: &syn::Expr,
        statements: &mut Vec<Statement>,
    ) -> Result<Ident> {
        let (name, value) = (self.temporary(expr.span()), self.borrowed(expr)?);
        statements.push(declare(name.clone(), false, None, value));
        Ok(name)
    }

    /// Tries `arms` in turn. Without an `otherwise`, they must cover every value.
    pub fn arms(
        &mut self,
        value: &syn::Expr,
        arms: &[Arm<'_>],
        otherwise: Option<Expr>,
    ) -> Result<Kind> {
        let mut statements = Vec::new();
        let name = self.scrutinee(value, &mut statements)?;
        let ends_in_wildcard =
            arms.last().is_some_and(|it| matches!(it.pattern, Pat::Wild(_)) && it.guard.is_none());
        if otherwise.is_none() && !ends_in_wildcard {
            let unguarded = arms.iter().filter(|arm| arm.guard.is_none());
            let patterns = unguarded.map(|arm| without_reference(arm.pattern).to_token_stream());
            statements.push(Statement::Exhaustive(name.clone(), patterns.collect()));
        }
        let mut chain = otherwise;
        for arm in arms.iter().rev() {
            let (condition, body) = self.scoped(|parser| parser.arm(&name, arm))?;
            chain = Some(match chain {
                Some(rest) => condition.choose(body, rest),
                None => body,
            });
        }
        let Some(chain) = chain else { return refuse(value, "expected at least one arm") };
        Ok(block(statements, chain).kind)
    }

    fn arm(&mut self, value: &Ident, arm: &Arm<'_>) -> Result<(Expr, Expr)> {
        let mut matched = self.pattern(arm.pattern, variable(value))?;
        let declarations = self.bind_matched(&matched, arm.guard.is_some());
        if let Some(guard) = arm.guard {
            matched.tests.push(block(declarations.clone(), self.expr(guard)?));
        }
        Ok((all_of(matched.tests, arm.pattern.span()), block(declarations, self.expr(arm.body)?)))
    }

    pub fn bind_matched(&mut self, matched: &Matched, may_be_unused: bool) -> Vec<Statement> {
        let declaration = |(name, mutable, value): Named| {
            self.bind(&name, Binding::Value);
            Statement::Let { name, mutable, ty: None, value, may_be_unused }
        };
        matched.names.iter().cloned().map(declaration).collect()
    }

    /// Matches `value`, which costs nothing to repeat.
    pub fn pattern(&mut self, pattern: &Pat, value: Expr) -> Result<Matched> {
        let mut matched = Matched::default();
        self.match_part(pattern, value, &mut matched)?;
        Ok(matched)
    }

    fn match_part(&mut self, pattern: &Pat, value: Expr, matched: &mut Matched) -> Result<()> {
        let (pattern, span) = (without_reference(pattern), pattern.span());
        let value = value.kind.at(span);
        match pattern {
            Pat::Wild(_) => {}
            Pat::Ident(it) if !it.ident.to_string().starts_with(char::is_uppercase) => {
                matched.names.push((
                    it.ident.clone(),
                    it.mutability.is_some() && it.by_ref.is_none(),
                    value.clone(),
                ));
                if let Some((_, inner)) = &it.subpat {
                    self.match_part(inner, value, matched)?;
                }
            }
            Pat::Lit(_) | Pat::Path(_) | Pat::Ident(_) => {
                let constant: syn::Expr = syn::parse2(quote!(#pattern))?;
                matched.tests.push(match &constant {
                    syn::Expr::Path(it)
                        if it.path.segments.last().is_some_and(|it| is_type_name(&it.ident)) =>
                    {
                        Kind::IsVariant(Box::new(value), it.path.clone()).at(span)
                    }
                    _ => value.compare("eq", self.expr(&constant)?),
                });
            }
            Pat::Range(range) => {
                let below =
                    if matches!(range.limits, RangeLimits::Closed(_)) { "le" } else { "lt" };
                for (comparison, bound) in [("ge", &range.start), (below, &range.end)] {
                    if let Some(bound) = bound {
                        matched.tests.push(value.clone().compare(comparison, self.expr(bound)?));
                    }
                }
            }
            Pat::Or(it) => self.match_any(it, &value, matched)?,
            Pat::Tuple(it) => {
                for (member, part) in numbered(&it.elems)? {
                    self.match_part(
                        part,
                        Kind::Field(Box::new(value.clone()), member).at(span),
                        matched,
                    )?;
                }
            }
            Pat::TupleStruct(it) => {
                self.match_variant(&it.path, numbered(&it.elems)?, &value, matched)?
            }
            Pat::Struct(it) => {
                let fields = it.fields.iter().map(|field| (field.member.clone(), &*field.pat));
                self.match_variant(&it.path, fields.collect(), &value, matched)?;
            }
            _ => {
                return refuse(
                    pattern,
                    "expected a name, a constant, a range, a tuple, a struct or a variant",
                );
            }
        }
        Ok(())
    }

    fn match_variant(
        &mut self,
        path: &Path,
        fields: Vec<(Member, &Pat)>,
        value: &Expr,
        matched: &mut Matched,
    ) -> Result<()> {
        let whole = || Box::new(value.clone());
        matched.tests.push(Kind::IsVariant(whole(), path.clone()).at(value.span));
        fields.into_iter().try_for_each(|(member, part)| {
            self.match_part(
                part,
                Kind::VariantField(whole(), path.clone(), member).at(value.span),
                matched,
            )
        })
    }

    /// Each name takes its value from the first case that matches.
    fn match_any(&mut self, cases: &syn::PatOr, value: &Expr, matched: &mut Matched) -> Result<()> {
        let mut later: Option<(Expr, Vec<Named>)> = None;
        for case in cases.cases.iter().rev() {
            let Matched { tests, mut names } = self.pattern(case, value.clone())?;
            let mut test = all_of(tests, case.span());
            if let Some((other_test, others)) = later {
                for (name, _, part) in &mut names {
                    let Some((.., other)) = others.iter().find(|(it, ..)| it == name) else {
                        return refuse(name, "every case must bind this name");
                    };
                    *part = test.clone().choose(part.clone(), other.clone());
                }
                test = Kind::Or(Box::new(test), Box::new(other_test)).at(case.span());
            }
            later = Some((test, names));
        }
        if let Some((test, names)) = later {
            matched.tests.push(test);
            matched.names.extend(names);
        }
        Ok(())
    }
}

fn numbered<'a>(parts: impl IntoIterator<Item = &'a Pat>) -> Result<Vec<(Member, &'a Pat)>> {
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.pop_if(|last| matches!(last, Pat::Rest(_)));
    if let Some(rest) = parts.iter().find(|it| matches!(it, Pat::Rest(_))) {
        return refuse(rest, "`..` comes last in a kernel's patterns");
    }
    let member = |index, part: &Pat| Member::Unnamed(syn::Index { index, span: part.span() });
    Ok((0..).zip(parts).map(|(index, part)| (member(index, part), part)).collect())
}
