//! Translation of the exposed pipeline into a plain list of ops.
//!
//! A passage is bundles that run straight through, given what is in flight when they start. Its
//! stages are put in the order of time. A result waits in a spare register and is moved when it
//! lands, unless nothing touches its register meanwhile: then it goes there at once.

use super::fusion::fuse_products;
use super::op::{NOWHERE, Op, Rows, Target, Value};
use super::operands::{Operand, Places};
use super::registers::{is_spare_row, is_spare_scalar, spare_rows, spare_scalars};
use super::stages::{Phase, Stage, Stages};
use crate::aie2::isa::Forwarding;

/// Translated bundles.
#[derive(Default)]
pub(super) struct Passage {
    pub ops: Vec<Op>,
    /// Each bundle's address and first op, then the same for the passage's end.
    pub bundles: Vec<(u32, u32)>,
    /// What the next passage takes over.
    pub in_flight: Vec<Stage>,
    pub is_done: bool,
    /// The passages that have followed it, each with its address and the end of the loop then.
    pub successors: Vec<([u32; 2], usize)>,
}

struct Translation {
    pending: Vec<(Stage, Places)>,
    ops: Vec<Op>,
    touched: Vec<Places>,
    bundle: u8,
    length: usize,
}

/// Translates up to 255 bundles, each given with its address. The program goes on at `next`.
pub(super) fn translate(
    in_flight: &[Stage],
    bundles: &[(u32, &Stages)],
    loop_end: u32,
    next: u32,
) -> Result<Passage, String> {
    let mut translation = Translation {
        pending: Vec::new(),
        ops: Vec::new(),
        touched: Vec::new(),
        bundle: 0,
        length: bundles.len(),
    };
    in_flight.iter().for_each(|&stage| translation.schedule(stage));
    let mut passage = Passage::default();
    for &(address, stages) in bundles {
        passage.bundles.push((address, translation.ops.len() as u32));
        translation.issue(stages)?;
        if address == loop_end {
            translation.schedule(Stage::new(0, Phase::Flags, Op::EndLoop));
        }
        translation.run_cycle()?;
        passage.is_done = stages.is_done;
        // After `done`, what is in flight still lands.
        while stages.is_done && !translation.pending.is_empty() {
            translation.run_cycle()?;
        }
        translation.bundle += 1;
    }
    passage.bundles.push((next, translation.ops.len() as u32));
    passage.in_flight = translation.pending.iter().map(|&(stage, _)| stage).collect();
    passage.ops = translation.ops;
    fuse_products(&mut passage, in_flight.iter().filter(|it| matches!(it.op, Op::Add(_))).count());
    Ok(passage)
}

impl Translation {
    fn schedule(&mut self, stage: Stage) {
        self.pending.push((stage, Places::of(stage.op)));
    }

    fn busy(&self) -> Places {
        self.pending.iter().fold(Places::default(), |busy, &(_, own)| busy.with(own))
    }

    /// Takes a spare scalar, or some spare rows, for so many cycles. Values that outlive the passage
    /// come from the far end, so that a loop soon comes back to a state that it has had.
    fn take_spare(&self, rows: u8, cycles: u8, busy: &mut Places) -> Result<u8, String> {
        let places = |&name: &u8| match rows {
            0 => Places::of_scalar(name),
            _ => Places::of_rows(Rows::new(name, rows)),
        };
        let names: &mut dyn DoubleEndedIterator<Item = u8> =
            if rows == 0 { &mut spare_scalars() } else { &mut spare_rows(rows) };
        let mut free = names.filter(|name| !places(name).meets(busy));
        let outlives = usize::from(self.bundle) + usize::from(cycles) >= self.length;
        let name = if outlives { free.next_back() } else { free.next() };
        let name = name.ok_or("more results are in flight than the core has ports for")?;
        *busy = busy.with(places(&name));
        Ok(name)
    }

    fn issue(&mut self, bundle: &Stages) -> Result<(), String> {
        let mut busy = self.busy();
        let names = bundle.links.iter().map(|it| self.take_spare(it.rows, it.until, &mut busy));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        for mut stage in bundle.stages.iter().copied() {
            stage.op.visit(&mut |operand| {
                let (name, is_scalar) = match operand {
                    Operand::Scalar(register) | Operand::Target(Target { register, .. }) => {
                        (register, true)
                    }
                    Operand::Source(rows) | Operand::Result(rows) => (&mut rows.first, false),
                };
                let mut links = bundle.links.iter();
                let link = links.position(|it| it.name == *name && (it.rows == 0) == is_scalar);
                *name = link.map_or(*name, |link| names[link]);
            });
            self.schedule(stage);
        }
        Ok(())
    }

    fn run_cycle(&mut self) -> Result<(), String> {
        loop {
            let due = self.pending.iter().enumerate().filter(|(_, (stage, _))| stage.cycle == 0);
            let Some((position, _)) = due.min_by_key(|(_, (stage, _))| stage.phase) else { break };
            let (stage, places) = self.pending.remove(position);
            match stage.phase {
                Phase::Land => self.land(stage.op),
                Phase::Flags | Phase::Jump => self.emit(stage.op),
                _ => self.compute(stage, places)?,
            }
        }
        self.pending.iter_mut().for_each(|(stage, _)| stage.cycle -= 1);
        Ok(())
    }

    /// Emits a stage whose results land later.
    fn compute(&mut self, mut stage: Stage, places: Places) -> Result<(), String> {
        let mut busy = self.busy().with(places);
        let mut landings = Vec::new();
        // The only scalars that are forwarded are exponents, from a move.
        let gives = if matches!(stage.op, Op::Sum { .. }) { stage.gives } else { Forwarding::None };
        stage.op.visit(&mut |operand| match operand {
            Operand::Target(to) if *to != NOWHERE && !is_spare_scalar(to.register) => {
                landings.push(self.take_spare(0, to.delay, &mut busy).map(|spare| {
                    let register = std::mem::replace(&mut to.register, spare);
                    let op = Op::Sum { to: Target::now(register), a: spare, b: Value::constant(0) };
                    Stage { gives, ..Stage::new(to.delay, Phase::Land, op) }
                }));
            }
            Operand::Result(to) if !is_spare_row(to.first) => {
                landings.push(self.take_spare(to.count, to.delay, &mut busy).map(|spare| {
                    let op = Op::move_rows(Rows { delay: 0, ..*to }, Rows::new(spare, to.count));
                    to.first = spare;
                    Stage::new(to.delay, Phase::Land, op)
                }));
            }
            _ => {}
        });
        if stage.takes != Forwarding::None {
            self.forward_to(&stage);
        }
        if let Op::Port { bundle, .. } = &mut stage.op {
            *bundle = self.bundle;
        }
        self.emit(stage.op);
        landings.into_iter().try_for_each(|landing| landing.map(|it| self.schedule(it)))
    }

    /// Lands now what a reader would be forwarded. No later op of its cycle reads those registers.
    fn forward_to(&mut self, reader: &Stage) {
        let read = Places::of(reader.op);
        let is_forwarded = |(stage, places): &(Stage, Places)| {
            (stage.cycle, stage.phase, stage.gives) == (0, Phase::Land, reader.takes)
                && places.meets(&read)
        };
        while let Some(position) = self.pending.iter().position(is_forwarded) {
            let (landing, _) = self.pending.remove(position);
            self.land(landing.op);
        }
    }

    /// Emits a landing, unless the result can go straight to its register.
    fn land(&mut self, op: Op) {
        let (register, spare, destination, source) = match op {
            Op::Sum { to: Target { register, .. }, a, .. } => {
                (register, a, Places::of_scalar(register), Places::of_scalar(a))
            }
            Op::MoveRow { to, from }
            | Op::MoveTwoRows { to, from }
            | Op::MoveFourRows { to, from }
            | Op::MoveEightRows { to, from } => {
                (to.first, from.first, Places::of_rows(to), Places::of_rows(from))
            }
            _ => return self.emit(op),
        };
        let either = destination.with(source);
        let latest = self.touched.iter().rposition(|places| places.meets(&either));
        let Some(producer) = latest.filter(|&at| self.touched[at].meets(&source)) else {
            return self.emit(op);
        };
        let is_scalar = matches!(op, Op::Sum { .. });
        self.ops[producer].visit(&mut |operand| match operand {
            Operand::Target(to) if is_scalar && to.register == spare => to.register = register,
            Operand::Result(to) if !is_scalar && to.first == spare => to.first = register,
            _ => {}
        });
        self.touched[producer] = self.touched[producer].with(destination);
    }

    fn emit(&mut self, op: Op) {
        self.ops.push(op);
        self.touched.push(Places::of(op));
    }
}
