//! Meshes: Rodinia's files, and a generated one.

use std::path::Path;

use crate::Result;
use crate::rodinia::Text;

pub struct Mesh {
    pub elements: Vec<Element>,
}

pub struct Element {
    pub size: f32,
    pub faces: [Face; 4],
}

#[derive(Clone, Copy)]
pub struct Face {
    pub beyond: Beyond,
    /// Points into the element, and is as long as the face's area.
    pub normal: [f32; 3],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Beyond {
    Element(u32),
    Wall,
    FarField,
}

/// A cube's six tetrahedra each walk from one corner to the opposite, along the axes in some order.
const WALKS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

impl Mesh {
    pub fn read(path: &Path) -> Result<Self> {
        let text = Text::open(path)?;
        let mut fields = text.fields()?;
        let count = fields.count("the number of elements", 17)?;
        if count == 0 {
            return Err(fields.error("the mesh has no elements"));
        }
        let mut elements = Vec::with_capacity(count);
        for _ in 0..count {
            let size: f32 = fields.number("an element's size")?;
            if size <= 0.0 {
                return Err(fields.error(format!("an element's size is {size}, not positive")));
            }
            let mut faces = [Face { beyond: Beyond::Wall, normal: [0.0; 3] }; 4];
            for face in &mut faces {
                face.beyond = match fields.number::<i32>("a neighbour")? {
                    ..0 => Beyond::FarField,
                    0 => Beyond::Wall,
                    number if number as usize <= count => Beyond::Element(number as u32 - 1),
                    number => {
                        return Err(fields.error(format!(
                            "neighbour {number} is not among the {count} elements"
                        )));
                    }
                };
                for part in &mut face.normal {
                    *part = -fields.number::<f32>("a normal")?;
                }
            }
            elements.push(Element { size, faces });
        }
        fields.finish()?;
        Ok(Self { elements })
    }

    /// The first `count` tetrahedra of a cube of cubes, whose solid floor has a bump.
    pub fn channel(count: usize) -> Self {
        let side = (1..).find(|side: &i64| 6 * side.pow(3) >= count as i64).unwrap_or(1);
        let element = |index: usize| {
            let (cube, walk) = (index as i64 / 6, WALKS[index % 6]);
            let mut corners = [[cube % side, cube / side % side, cube / side / side]; 4];
            for (step, axis) in walk.into_iter().enumerate() {
                corners[step + 1..].iter_mut().for_each(|corner| corner[axis] += 1);
            }
            let points = corners.map(|corner| position(corner, side));
            let face = |opposite: usize| Face {
                beyond: beyond(corners[0], walk, opposite, side, count),
                normal: inward_normal(&points, opposite).map(|it| it as f32),
            };
            let volume = dot(inward_normal(&points, 0), minus(points[0], points[1])) / 3.0;
            Element { size: volume as f32, faces: std::array::from_fn(face) }
        };
        Self { elements: (0..count).map(element).collect() }
    }
}

/// What lies across the face that is `opposite` one of a tetrahedron's corners.
fn beyond(
    mut cube: [i64; 3],
    mut walk: [usize; 3],
    opposite: usize,
    side: i64,
    count: usize,
) -> Beyond {
    match opposite {
        0 => {
            cube[walk[0]] += 1;
            walk.rotate_left(1);
        }
        3 => {
            cube[walk[2]] -= 1;
            walk.rotate_right(1);
        }
        _ => walk.swap(opposite - 1, opposite),
    }
    let first = 6 * ((cube[2] * side + cube[1]) * side + cube[0]);
    let index = first + WALKS.iter().take_while(|it| **it != walk).count() as i64;
    if cube[2] < 0 {
        Beyond::Wall
    } else if cube.iter().all(|it| (0..side).contains(it)) && index < count as i64 {
        Beyond::Element(index as u32)
    } else {
        Beyond::FarField
    }
}

fn position(corner: [i64; 3], side: i64) -> [f64; 3] {
    let [x, y, z] = corner.map(|it| it as f64 / side as f64);
    let bump = 0.05 * (-20.0 * ((x - 0.5).powi(2) + (y - 0.5).powi(2))).exp();
    // The time step grows with an element's size faster than is stable for large ones.
    let scale = (0.1 * side as f64).min(1.0);
    [x, y, z + bump * (1.0 - z)].map(|it| it * scale)
}

fn inward_normal(points: &[[f64; 3]; 4], opposite: usize) -> [f64; 3] {
    let [u, v, inward] =
        [2, 3, 0].map(|it| minus(points[(opposite + it) % 4], points[(opposite + 1) % 4]));
    let cross =
        [0, 1, 2].map(|it| u[(it + 1) % 3] * v[(it + 2) % 3] - u[(it + 2) % 3] * v[(it + 1) % 3]);
    cross.map(|part| 0.5 * part * dot(cross, inward).signum())
}

fn minus(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
