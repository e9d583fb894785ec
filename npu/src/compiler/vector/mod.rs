//! Runs 32 turns of a loop side by side, in the lanes of vectors.
//!
//! The scalar loop stays for what is left over, for a chunk whose data are misplaced, and to find
//! the turn that fails a check.

mod flatten;
mod graph;
mod machine;
mod pipeline;
mod registers;
mod select;

use std::collections::HashMap;

use self::graph::{Graph, Range, range_of_width};
pub use self::graph::{LANES, MOST_TURNS};
use self::machine::{Code, FLOOR, NEAREST_EVEN};
use self::pipeline::Pipeline;
use self::select::Selected;
use super::code::{Count, ONE, Prim, Routine, Step, Turns, Var, Word, ZERO, walk};
use super::program::Program;
use crate::Generation;

/// `p7` is for gathers.
const POINTERS: usize = 7;
const MOST_OVERLAPPED: usize = 32;
/// A row is short, and its kernel has several loops.
const MOST_OVERLAPPED_IN_A_ROW: usize = 4;

struct Vectoriser<'a> {
    generation: Generation,
    program: &'a mut Program,
    ranges: HashMap<Var, Range>,
    room: usize,
    loops: Vec<(Turns, usize)>,
}

/// `room` is the most instructions that a loop may be unrolled to. Gives each loop that now has
/// a vector form, with its instructions for one vector.
pub fn vectorise(
    generation: Generation,
    program: &mut Program,
    main: &mut Routine,
    room: usize,
) -> Vec<(Turns, usize)> {
    let mut ranges = HashMap::new();
    walk(&main.body, &mut |step| {
        if let Step::Load(var, width, _) = step {
            ranges.insert(*var, range_of_width(*width));
        }
    });
    let mut it = Vectoriser { generation, program, ranges, room, loops: Vec::new() };
    it.steps(&mut main.body);
    main.prune();
    it.loops
}

impl Vectoriser<'_> {
    fn steps(&mut self, steps: &mut Vec<Step>) {
        for mut step in std::mem::take(steps) {
            if let Step::Count(count) = &step
                && count.turns != Turns::InOrder
            {
                let (slots, vectors) = (self.program.slots, self.program.vectors.len());
                let outer = self.program.open();
                let outcome = self.count(count);
                let replacement = self.program.close(outer);
                if outcome.is_some() {
                    steps.extend(replacement);
                    continue;
                }
                self.program.slots = slots;
                self.program.vectors.truncate(vectors);
            }
            step.blocks_mut().into_iter().for_each(|block| self.steps(block));
            steps.push(step);
        }
    }

    fn count(&mut self, count: &Count) -> Option<()> {
        let mut graph = Graph::new(self.program, self.ranges.clone());
        let turn = flatten::flatten(&mut graph, count)?;
        let Selected { mut code, pointers, passed } =
            select::select(self.generation, &mut graph, &turn)?;
        let is_safe = graph.is_safe;
        let program = &mut *self.program;
        let starts = step_pointers(&mut code, &pointers)?;
        let settings = set_controls(&mut code);
        let varying = code.instructions.iter().filter(|it| it.varies);
        let lines: usize = varying.map(|it| it.text.lines().count()).sum();
        let is_padded = count.turns == Turns::Padded;
        let most = if is_padded { MOST_OVERLAPPED } else { MOST_OVERLAPPED_IN_A_ROW };
        let turns = 1 << (self.room / lines.max(1)).clamp(1, most).ilog2();
        let pipeline = pipeline::pipeline(&code, program, turns)?;

        let is_whole = is_padded && is_safe == ONE && turn.fails == ZERO;
        let covered = program.op(Prim::Add, count.last, if is_whole { LANES } else { 1 });
        let vectors = program.op(Prim::Div, covered, LANES);
        let vectors = program.select(is_safe, vectors, 0);
        let (done, outer) = (program.variable_from(0), program.open());
        for (word, slot) in passed {
            program.assembly(format!("st {{0}}, {slot}"), &[word], None);
        }
        for (register, (start, offset)) in starts.into_iter().enumerate() {
            let start = program.op(Prim::Add, start, offset);
            program.assembly(format!("mov p{register}, {{0}}"), &[start], None);
        }
        let failed = program.temporary();
        let text = settings + &loops(program, pipeline);
        program.assembly(text, &[vectors], Some(failed));
        let finished = program.op(Prim::Mul, vectors, LANES);
        let finished = program.select(failed.into(), 0, finished);
        program.set(done, finished);
        program.close_if(outer, if is_whole { ONE } else { vectors });
        if !is_whole {
            let (counter, outer) = (program.temporary(), program.open());
            program.steps.push(Step::Set(
                count.counter,
                Prim::Add,
                [counter.into(), done.into(), ZERO],
            ));
            program.steps.extend(count.body.iter().cloned());
            let body = program.close(outer);
            let (last, left) =
                (program.op(Prim::Sub, count.last, done), program.op(Prim::Sub, covered, done));
            program.branch(
                left,
                vec![Step::Count(Count { counter, last, turns: Turns::InOrder, body })],
                Vec::new(),
            );
        }
        self.loops.push((count.turns, lines));
        Some(())
    }
}

/// Has each access leave its pointer at the next, and gives where `p0` and the rest start.
fn step_pointers(code: &mut Code, pointers: &[(Word, u32)]) -> Option<Vec<(Word, u32)>> {
    let mut starts = Vec::new();
    for (pointer, &(start, step)) in pointers.iter().enumerate() {
        let mut users = Vec::from_iter(&mut code.instructions);
        users.retain(|it| it.access.as_ref().is_some_and(|it| it.0 == pointer));
        let offsets = users.iter().flat_map(|it| &it.access).flat_map(|it| &it.1);
        let mut offsets: Vec<i64> = offsets.map(|it| i64::from(*it)).collect();
        let Some(&first) = offsets.first() else { continue };
        offsets.push(first + i64::from(step));
        let mut moves = offsets.windows(2).map(|pair| pair[1] - pair[0]);
        for user in users {
            while user.text.contains("{m}") {
                user.text = user.text.replacen(
                    "{m}",
                    &format!("[p{}], #{}", starts.len(), moves.next()?),
                    1,
                );
            }
        }
        starts.push((start, first as u32));
    }
    (starts.len() <= POINTERS).then_some(starts)
}

/// Gives the lines that set the control registers before the loop.
fn set_controls(code: &mut Code) -> String {
    let rounds = |mode| code.instructions.iter().any(|it| it.rounding == Some(mode));
    let mode = if rounds(FLOOR) { FLOOR } else { NEAREST_EVEN };
    for it in code.instructions.iter_mut().filter(|it| it.rounding.is_some_and(|own| own != mode)) {
        it.text = format!("mov crRnd, #{NEAREST_EVEN}\n{}\nmov crRnd, #{FLOOR}", it.text);
    }
    let sizes = if code.generation == Generation::Npu2 {
        "movx crPackSize, #1\nmovx crUnpackSize, #1\n"
    } else {
        ""
    };
    format!("mov crRnd, #{mode}\n{sizes}")
}

/// Runs `{0}` vectors, which is at least one, and leaves in `{d}` the lanes that have failed.
fn loops(program: &mut Program, Pipeline { prologue, single, overlapped }: Pipeline) -> String {
    let [many, rest, one, end] = [(); 4].map(|()| program.label().0);
    let mut text = format!("mov r25, {{0}}\nmova r24, #0\nmova r26, #0\n{prologue}");
    if let Some((turns, lines)) = overlapped {
        text += &format!(
            "movx r30, #{turns}\nltu r27, r25, r30\njnz r27, #at{rest}\n\
             at{many}:\nadd r25, r25, #-{turns}\n{lines}geu r27, r25, r30\njnz r27, #at{many}\n\
             jz r25, #at{end}\nat{rest}:\n"
        );
    }
    text + &format!(
        "at{one}:\nadd r25, r25, #-1\n{single}jnz r25, #at{one}\nat{end}:\nmov {{d}}, r26"
    )
}
