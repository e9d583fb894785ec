/// Changes a few of `bytes`, as a bad sender might.
pub fn damage(random: &mut fastrand::Rng, bytes: &mut Vec<u8>) {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = bytes.len().min(at + random.usize(1..5));
        match random.usize(..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end)),
            2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            3 => bytes[at..end].fill([0, 0xff, b'9'][random.usize(..3)]),
            4 => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte = random.u8(..)),
            _ => bytes[at..end].iter_mut().take(1).for_each(|byte| *byte ^= 1 << random.u8(..4)),
        }
    }
}
