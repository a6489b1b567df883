//! The overlay's notation: clauses, made of terms.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};

/// Binary operators and their names in the model, loosest first.
const OPERATORS: [&[(&str, &str)]; 4] = [
    &[("||", "Or")],
    &[("==", "Eq"), ("!=", "Ne")],
    &[("+", "Add")],
    &[("*", "Mul"), ("/", "Div")],
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Term {
    /// A number, a keyword, an enumerator, or a path such as `*count` or `ops[].extent.width`.
    Word(String),
    Text(String),
    Call(String, Vec<Term>),
    Binary(&'static (&'static str, &'static str), Box<Term>, Box<Term>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Clause {
    /// `name: term term ...`
    Field(String, Vec<Term>),
    /// A lone term.
    Effect(Term),
}

impl Term {
    /// The name and arguments of a call; a word is a call with none.
    pub(crate) fn parts(&self) -> Result<(&str, &[Term])> {
        match self {
            Term::Word(word) => Ok((word, &[])),
            Term::Call(name, arguments) => Ok((name, arguments)),
            _ => bail!("expected a word or a call, found `{self}`"),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Term::Word(word) => write!(out, "{word}"),
            Term::Text(text) => write!(out, "'{text}'"),
            Term::Call(name, arguments) => {
                write!(
                    out,
                    "{name}({})",
                    arguments.iter().map(Term::to_string).collect::<Vec<_>>().join(", ")
                )
            }
            Term::Binary((sign, _), left, right) => write!(out, "({left} {sign} {right})"),
        }
    }
}

pub(crate) fn parse(text: &str) -> Result<Vec<Clause>> {
    let mut parser = Parser { rest: text };
    let mut clauses = Vec::new();
    while !parser.at_end() {
        clauses.push(parser.clause()?);
        ensure!(parser.eat(";") || parser.at_end(), "expected `;` before `{}`", parser.rest);
    }
    Ok(clauses)
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn at_end(&self) -> bool {
        self.rest.trim_start().is_empty()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "expected `{token}` before `{}`", self.rest);
        Ok(())
    }

    fn clause(&mut self) -> Result<Clause> {
        let first = self.term(0)?;
        if !self.eat(":") {
            return Ok(Clause::Effect(first));
        }
        let mut terms = Vec::new();
        while !self.at_end() && !self.rest.trim_start().starts_with(';') {
            terms.push(self.atom()?);
        }
        Ok(Clause::Field(first.to_string(), terms))
    }

    fn term(&mut self, level: usize) -> Result<Term> {
        let Some(operators) = OPERATORS.get(level) else { return self.atom() };
        let mut left = self.term(level + 1)?;
        while let Some(operator) = operators.iter().find(|(sign, _)| self.eat(sign)) {
            left = Term::Binary(operator, Box::new(left), Box::new(self.term(level + 1)?));
        }
        Ok(left)
    }

    fn atom(&mut self) -> Result<Term> {
        if self.eat("(") {
            let inner = self.term(0)?;
            return self.expect(")").map(|()| inner);
        }
        if self.eat("'") {
            let (text, rest) = self.rest.split_once('\'').context("a quote is not closed")?;
            self.rest = rest;
            return Ok(Term::Text(text.to_owned()));
        }
        let star = if self.eat("*") { "*" } else { "" };
        let start = self.rest.trim_start();
        self.rest =
            start.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.[]".contains(c));
        ensure!(self.rest.len() < start.len(), "expected a word before `{start}`");
        let word = format!("{star}{}", &start[..start.len() - self.rest.len()]);
        if !self.eat("(") {
            return Ok(Term::Word(word));
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.term(0)?);
        }
        Ok(Term::Call(word, arguments))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_a_product_between_terms_and_a_dereference_before_one() {
        let [Clause::Effect(term)] = &parse("f(1 + *pitch * rows == n)").unwrap()[..] else {
            panic!()
        };
        assert_eq!(term.to_string(), "f(((1 + (*pitch * rows)) == n))");
    }

    #[test]
    fn a_missing_separator_is_named() {
        assert_eq!(
            parse("waits polls(s)").unwrap_err().to_string(),
            "expected `;` before ` polls(s)`"
        );
    }
}
