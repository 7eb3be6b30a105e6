//! Values with small, stable indices. Growing never moves a value, so it needs no room for two copies.

/// A chunk of flows is then small enough for the allocator to put it where other small blocks have been freed.
const CHUNK: usize = 32;

pub struct Slab<T> {
    chunks: Vec<Box<[Option<T>; CHUNK]>>,
    free: Vec<u32>,
    /// Every index in use is below this.
    pub(crate) end: u32,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), free: Vec::new(), end: 0 }
    }
}

impl<T> Slab<T> {
    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        let index = self.free.pop().unwrap_or_else(|| self.grow());
        if let Some(place) = self.place(index) {
            *place = Some(value);
        }
        index
    }

    #[inline]
    pub fn remove(&mut self, index: u32) -> Option<T> {
        let value = self.place(index)?.take()?;
        self.free.push(index);
        if self.free.len() == self.end as usize && self.chunks.len() > 1 {
            // What a burst has taken is then free for other uses.
            *self = Self::default();
        }
        Some(value)
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&T> {
        self.slot(index)?.as_ref()
    }

    #[inline]
    pub fn slot(&self, index: u32) -> Option<&Option<T>> {
        Some(&self.chunks.get(index as usize / CHUNK)?[index as usize % CHUNK])
    }

    #[inline]
    pub fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        self.place(index)?.as_mut()
    }

    #[inline]
    fn place(&mut self, index: u32) -> Option<&mut Option<T>> {
        Some(&mut self.chunks.get_mut(index as usize / CHUNK)?[index as usize % CHUNK])
    }

    fn grow(&mut self) -> u32 {
        if self.end as usize == self.chunks.len() * CHUNK {
            self.chunks.push(Box::new([const { None }; CHUNK]));
        }
        self.end += 1;
        self.end - 1
    }
}
