use super::expected::Expected;
use super::support::{data, fuzz, load, refusal, scratch_array, scratch_file, solve};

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
fn tables_give_the_same_points_however_they_are_labelled() {
    let tables = [
        ("", "town,a,b\nSan Juan,0,0\nLa Paz,9,9\nOslo,1,0\nBern,9,8\n"),
        ("", "id,a,b\n#1,0,0\n#2,9,9\n3,1,0\n4,9,8\n"),
        ("", "\"Run 1\",0,0\n\"Run 2\",9,9\n\"Run 3\",1,0\n\"Run 4\",9,8\n"),
        ("", "a,b\n0,0\n9,9\n1,0\n9,8\n"),
        ("", "id,0,1\n0,0,0\n1,9,9\n2,1,0\n3,9,8\n"),
        ("", "day;a;b\n01.03.2020;0,0;0\n02.03.2020;9,0;9\n03.03.2020;1;0\n04.03.2020;9;8\n"),
        ("", "1 0.0,0.0\n2 9.0,9.0\n3 1.0,0.0\n4 9.0,8.0\n"),
        ("", "1,0,0,red\n2,9,9,blue\n3,1,0,red\n4,9,8,blue\n"),
        ("header=yes", "land,1999,2000\nNO,0,0\nSE,9,9\nFI,1,0\nDK,9,8\n"),
        ("columns=2-", "70 0 0\n31 9 9\n55 1 0\n12 9 8\n"),
    ];
    let centres = |settings, file| {
        solve("kmeans", &format!("k=2 {settings}"), &[file])[0].to_f64("centres").unwrap()
    };
    for (settings, text) in tables {
        assert_eq!(
            centres(settings, scratch_file("kmeans/table", text)),
            [0.5, 0.0, 9.0, 8.5],
            "{text}"
        );
    }
    let array = scratch_array("kmeans/points.npy", &[4, 2], &[0i64, 0, 9, 9, 1, 0, 9, 8]);
    assert_eq!(centres("", array), [0.5, 0.0, 9.0, 8.5]);
    let problem = load("kmeans", "k=2", &[scratch_file("kmeans/towns.csv", tables[0].1)]).unwrap();
    assert_eq!(
        problem.params.notes(),
        [
            "read towns.csv: 4 x 2 coordinates, from columns `a` `b`, without column `town`, under a header"
        ]
    );
}

#[test]
fn tiny_and_huge_points_cluster_like_any_others() {
    for exponent in [-25, 30] {
        let text = format!("1 0\n2 9e{exponent}\n3 1e{exponent}\n4 8e{exponent}\n");
        for outputs in solve("kmeans", "k=2", &[scratch_file("kmeans/scaled", text)]) {
            assert_eq!(outputs.get::<i32>("membership").unwrap(), [0, 1, 0, 1]);
            assert!(
                (outputs.to_f64("centres").unwrap()[1] / 10f64.powi(exponent) - 8.5).abs() < 1e-5
            );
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
    for (text, message) in [
        ("1 0 0\n2 9\n3 1 1\n", "line 2: this row has 2 cells, not 3"),
        ("20 0.5\n80 9.5\n", "add `--set columns=2-` or `--set columns=all`"),
        ("zip,a\n90210,0.5\n10115,9.5\n", "column `zip` may be labels or coordinates"),
        ("id,a,b\n1,,2.5\n2,1.5,\n", "line 2, column 2: the cell is empty"),
        ("land,1999,2000\nNO,1.5,2.5\nSE,3.5,4.5\n", "`--set header=yes`"),
        ("x,y\n1700000001,0\n1700000005,1\n", "f32 would round 1700000005.0"),
    ] {
        let error = refused("k=2", text.as_bytes());
        assert!(error.contains(message), "{error}");
    }
    assert!(refused("k=2 header=yes", &binary()).contains("has no effect"));
    assert!(refused("k=5", TEXT.as_bytes()).contains("more than the 4 points"));
    assert!(refused("k=2", &binary()[..20]).contains("4 points of 2 features"));
    fuzz("kmeans", "k=2", &[TEXT.as_bytes()]);
    fuzz("kmeans", "k=2", &[&binary()]);
}
