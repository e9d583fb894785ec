//! Tables as people save them.
#![cfg(feature = "table")]

use xpu_files::table::{Decimal, Options, Separator, Table};

fn values(text: &str, options: &Options) -> Result<Vec<f64>, String> {
    Table::parse(text, options).map(|table| table.values).map_err(|error| error.to_string())
}

#[test]
fn every_usual_form_gives_the_same_numbers() {
    for text in [
        "1200.5 -2\n3 4.25",
        "  1200.5\t -2 \n\n3   4.25\n",
        "x,y\n1200.5, -2,\n,,\n3, 4.25,\n",
        "Results for 2024\n\nx,y\n1200.5,-2\n# checked\n3,4.25\n",
        "sep=;\nx;y\n1.200,5;-2\n3;4,25\n",
        "x\ty\n1200,5\t-2\n3\t4,25\n",
        "\"x\",\"y\"\n\"1,200.50\",\"-2\"\n\"3\",\"4.25\"\n",
        ",0,1\n0,1200.5,-2\n1,3,4.25\n",
        "id,0,1\n0,1200.5,-2\n1,3,4.25\n",
        "id,x,y\n#1,1200.5,-2\n2,3,4.25\n",
        "New York,1200.5,-2\n\"Rome, 2\",3,4.25\n",
        "\"Sample 1\" 1200.5 -2\n\"Sample 2\" 3 4.25\n",
        "day;x;y;kind\n01.02.2024;1200,5;-2;a\n02.02.2024;3;4,25;NA\n",
        "x,note,y,CustomerID,date\n1200.5,,−2,71,45296\n3,,4.25,18,45301\n",
        "Report\n\"\"\nnet amount\n1200.5\n-2\n3\n4.25\n",
        "id\n1200.5\n-2\n3\n4.25\n",
        ",,\n,x,y\n,1200.5,-2\n,3,4.25\n",
    ] {
        assert_eq!(values(text, &Options::default()), Ok(vec![1200.5, -2.0, 3.0, 4.25]), "{text}");
    }
}

#[test]
fn what_is_wrong_or_in_doubt_is_refused_with_its_place() {
    for (text, message) in [
        ("id,x,y\n1,,2.5\n2,1.6,\n", "line 2, column 2: the cell is empty"),
        ("x\n1.5\n\"\"\n2.5\n", "line 3: the cell is empty"),
        ("a,NA,NA\nb,1.5,2.5\n", "line 1, column 2: `NA`"),
        ("amount\nabout 1.5\n2.5\n3.5\n", "line 2: this row may be a heading"),
        ("amount\n１.５\n2.5\n", "line 2, column 1"),
        ("#N/A\n1.5\n", "line 1, column 1: `#N/A`"),
        ("1.5 2.5\n\n\n3.5\n4.5 5.5\n", "line 4: this row has 1 cells, not 2"),
        ("cost,y\n$12,1.5\n$13,2.5\n", "`$12`"),
        ("1.5\n1e-400\n", "line 2"),
        ("\"a,1.5,2.5\n\"b,3.5,4.5\nc,1,1\nd,2,2\ne,3,3\n", "line 1: a quote"),
        ("a,1.5\nb,2.5\nTotal,4.0\n", "line 3, column 1: a row of totals"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "it names 2 columns, and the rows have 4"),
        ("place,2019,2020\nFR,1.5,1.6\n", "header=no or header=yes"),
        ("0\n9.5\n7.25\n", "header=no or header=yes"),
        ("0,1,2\n7,3,5\n4,4,8\n", "header=no or header=yes"),
        ("Betrag\n1.200,50\n12,75\n", "separator=comma or separator=blank"),
        ("1,5 2,5\n", "separator=comma or separator=blank"),
        ("1,200;3\n4;5\n", "decimal=point or decimal=comma"),
        ("id,x\n1,\n2,\n", "no "),
        ("only\nwords\n", "there are no numbers"),
    ] {
        let error = values(text, &Options::default()).unwrap_err();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn settings_settle_it() {
    let none = Options::default;
    for (text, options, expected) in [
        ("0\n9.5\n", Options { header: Some(true), ..none() }, &[9.5][..]),
        ("0\n9.5\n", Options { header: Some(false), ..none() }, &[0.0, 9.5]),
        ("12,75\n", Options { separator: Some(Separator::Comma), ..none() }, &[12.0, 75.0]),
        ("12,75\n", Options { separator: Some(Separator::Blank), ..none() }, &[12.75]),
        ("1,200\n", Options { decimal: Some(Decimal::Comma), ..none() }, &[1.2]),
        ("7 8 9\n1.5\n", Options { skip: 1, ..none() }, &[1.5]),
        (
            "id,x,y,z\n1,2,,4\n",
            Options { columns: Some("Z,1-2".into()), ..none() },
            &[1.0, 2.0, 4.0],
        ),
    ] {
        assert_eq!(values(text, &options).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn any_text_gives_whole_rows_or_an_error() {
    let pieces =
        ["1", "25", ".", ",", ";", "\t", "\n", "\n", " ", "\"", "#", "é", "x", "-", "e", "0"];
    let (mut random, mut tables) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let text: String = (0..random.usize(..14)).filter_map(|_| random.choice(pieces)).collect();
        if let Ok(table) = Table::parse(&text, &Options::default()) {
            assert!(
                table.rows() > 0 && table.values.len() == table.rows() * table.columns.len(),
                "{text:?}"
            );
            tables += 1;
        }
    }
    assert!(tables > 50, "{tables}");
}

#[test]
fn the_table_says_what_it_passed_over() {
    let table =
        Table::parse("Towns\nname,x,y,\n# checked\nOslo,1.5,,\n", &Options::default()).unwrap();
    assert!(table.left_out.iter().map(|it| &it.name).eq(["name", "y"]));
    assert!(table.has_header && table.other_lines == 2 && table.values == [1.5]);
}
