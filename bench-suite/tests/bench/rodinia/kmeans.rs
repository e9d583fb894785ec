use super::expected::Expected;
use super::support::{data, fuzz, refusal, scratch_file, solve};

const TEXT: &str = "1 0 0\n2 9 9\n3 1 0\n4 9 8\n";

fn binary() -> Vec<u8> {
    let values = [0.0, 0.0, 9.0, 9.0, 1.0, 0.0, 9.0, 8.0].map(f32::to_bits);
    [4, 2].into_iter().chain(values).flat_map(u32::to_le_bytes).collect()
}

/// Each cluster's mean as the original takes it: a running sum in one `f32`, in the file's order.
fn running_means(points: &str, membership: &[i32], sizes: [usize; 5]) -> Vec<f64> {
    let mut sums = [[0.0f32; 34]; 5];
    for (line, &cluster) in points.lines().zip(membership) {
        for (sum, field) in sums[cluster as usize].iter_mut().zip(line.split_whitespace().skip(1)) {
            // One line of `kdd_cup` has words, which count as 0.
            *sum += field.parse().unwrap_or(0.0);
        }
    }
    sums.iter()
        .zip(sizes)
        .flat_map(|(sums, size)| sums.map(|it| (it / size as f32).into()))
        .collect()
}

/// The original's sums of `kdd_cup` are off by up to 3, and ours are verified to be the true means.
/// Added up its way, our clusters give its centres to the last digit.
#[test]
fn matches_the_original() {
    let cases = [
        ("100", 8, [2, 60, 6, 22, 10], 1e-4, 1e-5),
        ("kdd_cup", 37, [82, 491_390, 2502, 28, 18], 2.4, 1e-3),
    ];
    for (name, passes, sizes, absolute, relative) in cases {
        let Some(points) = data(&format!("kmeans/{name}")) else { return };
        let expected = Expected::read(&format!("kmeans/expected-{name}.txt")).unwrap();
        let text = std::fs::read_to_string(&points).unwrap();
        for outputs in solve("kmeans", "k=5", &[points]) {
            let membership = outputs.get::<i32>("membership").unwrap();
            let found =
                [0, 1, 2, 3, 4].map(|it| membership.iter().filter(|&&member| member == it).count());
            assert_eq!((outputs.count("passes"), found), (Some(passes), sizes));
            expected.check("centres[5][34]", &running_means(&text, membership, sizes), 0.0, 1e-8);
            let centres = outputs.to_f64("centres").unwrap();
            expected.check("centres[5][34]", &centres, absolute, relative);
            expected.check("centres[5][34]", &centres, 3.0, 0.0);
        }
    }
}

#[test]
fn both_formats_are_read() {
    for file in [scratch_file("kmeans/text", TEXT), scratch_file("kmeans/binary", binary())] {
        for outputs in solve("kmeans", "k=2", &[file]) {
            assert_eq!(outputs.get::<f32>("centres").unwrap(), [0.5, 0.0, 9.0, 8.5]);
        }
    }
}

#[test]
fn a_tie_goes_to_the_first_centre_and_an_empty_cluster_keeps_its_own() {
    for outputs in solve("kmeans", "k=2 passes=1", &[scratch_file("kmeans/tie", "1 4\n2 4\n3 7\n")])
    {
        assert_eq!(outputs.get::<f32>("centres").unwrap(), [5.0, 4.0]);
    }
}

#[test]
fn bad_points_are_refused() {
    let refused =
        |settings, bytes: &[u8]| refusal("kmeans", settings, &[scratch_file("kmeans/bad", bytes)]);
    assert!(refused("k=2", b"1 0 0\n2 9\n").contains("line 2: this point has 1 features"));
    assert!(
        refused("k=2", b"1 0\n2.5 9\n").contains("line 2: a line starts with the point's label")
    );
    assert!(refused("k=5", TEXT.as_bytes()).contains("more than the 4 points"));
    assert!(refused("k=2", &binary()[..20]).contains("4 points of 2 features"));
    fuzz("kmeans", "k=2", &[TEXT.as_bytes()]);
    fuzz("kmeans", "k=2", &[&binary()]);
}
