use super::expected::Expected;
use super::support::{fuzz, refusal, scratch_file, solve};

const POINTS: &str = "2 6 4 0.87\n1 1\n5\n6\n1\n12\n";

/// Frames of 12 x 9 whose texture moves right by one pixel in each.
fn avi(frames: u32) -> Vec<u8> {
    let chunk =
        |name: &[u8], data: &[u8]| [name, &(data.len() as u32).to_le_bytes(), data].concat();
    let header = [40, 12, 9, 1 | 8 << 16, 0].map(u32::to_le_bytes);
    let pixel = |frame: u32, at: u32| fastrand::Rng::with_seed((at + 100 - frame).into()).u8(..);
    let frame = |frame| chunk(b"00db", &(0..108).map(|at| pixel(frame, at)).collect::<Vec<_>>());
    let movie: Vec<u8> = b"movi".iter().copied().chain((0..frames).flat_map(frame)).collect();
    chunk(
        b"RIFF",
        &[b"AVI ", &chunk(b"strf", header.as_flattened())[..], &chunk(b"LIST", &movie)].concat(),
    )
}

#[test]
fn matches_the_original() {
    let expected = Expected::committed("heartwall-synthetic.txt");
    let numbers = |line: &str| {
        line.split_whitespace().map(|it| it.parse().ok()).collect::<Option<Vec<i32>>>()
    };
    let lines: Vec<_> =
        expected.text.lines().filter_map(numbers).filter(|it| !it.is_empty()).collect();
    assert_eq!(lines.len(), 4 * 13);
    for outputs in solve("heartwall", "frames=13 points=51 radius=25", &[]) {
        for (axis, name) in ["rows", "columns"].into_iter().enumerate() {
            for (frame, walls) in lines.chunks(4).enumerate() {
                let found: Vec<i32> =
                    outputs.get(name).unwrap()[frame..].iter().step_by(13).copied().collect();
                assert_eq!(
                    found,
                    [&walls[axis][..], &walls[2 + axis]].concat(),
                    "{name} in frame {frame}"
                );
            }
        }
    }
}

#[test]
fn a_video_and_its_points_are_read_and_checked() {
    let files =
        [scratch_file("heartwall/three.avi", avi(3)), scratch_file("heartwall/points", POINTS)];
    for outputs in solve("heartwall", "", &files) {
        assert_eq!(outputs.get::<i32>("columns").unwrap()[..3], [6, 7, 8]);
    }
    let quoted = scratch_file("heartwall/quoted", POINTS.replace("\n5\n", "\n\"5\",\"\",\"\"\n"));
    for outputs in solve("heartwall", "", &[files[0].clone(), quoted]) {
        assert_eq!(outputs.get::<i32>("rows").unwrap()[0], 5);
    }
    assert!(refusal("heartwall", "", &files[..1]).contains("give a file of points"));
    let cut = scratch_file("heartwall/cut.avi", &avi(3)[..200]);
    assert!(refusal("heartwall", "", &[cut]).contains("byte 168: the file ends"));
    let far = scratch_file("heartwall/far", POINTS.replace("12", "13"));
    assert!(refusal("heartwall", "", &[files[0].clone(), far]).contains("outside the video"));
    fuzz("heartwall", "", &[&avi(2), POINTS.as_bytes()]);
}
