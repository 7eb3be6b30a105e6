//! Shapes, found by the same buckets as short literals.

use super::buckets::{Buckets, Sought, Window};
use super::{FEW, Hits, Matcher};
use crate::{Shape, Simd};

pub struct Shapes {
    shapes: Vec<Shape>,
    passes: Vec<Buckets>,
}

impl Shapes {
    pub fn new(shapes: Vec<Shape>, simd: Simd) -> Self {
        let window = |(index, shape): (u32, &Shape)| {
            let (places, reach) = shape.window();
            Window { places: places.into(), index, reach: reach as u32 }
        };
        let mut windows = (0..).zip(&shapes).map(window);
        let passes = (0..shapes.len().div_ceil(FEW)).map(|_| Buckets::new(windows.by_ref().take(FEW).collect(), simd));
        Self { passes: passes.collect(), shapes }
    }
}

impl Matcher for Shapes {
    fn scan(&self, haystack: &[u8], hits: &mut Hits) {
        self.passes.iter().for_each(|pass| pass.scan(&self.shapes, haystack, hits));
    }
}

impl Sought for Shape {
    #[inline]
    fn confirm(&self, index: u32, haystack: &[u8], at: usize, hits: &mut Hits) {
        if self.is_at(haystack, at) {
            hits.insert(index);
        }
    }
}
