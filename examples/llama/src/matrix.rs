//! Row-major matrices in a device's memory.

use std::ops::Range;

use anyhow::Result;
use layout_kernel::Argument;
use layout_nn::prelude::*;
use layout_nn::{Readable, Writable};

use crate::{Device, Element};

/// A row-major matrix that owns its elements.
pub struct Matrix<D: Device, E: Element> {
    pub(crate) buffer: D::Buffer<E>,
    rows: usize,
    columns: usize,
}

/// Some rows of a [`Matrix`], which are read.
pub struct Rows<'a, D: Device, E: Element> {
    pub(crate) buffer: &'a D::Buffer<E>,
    pub(crate) place: Place,
}

/// Some rows of a [`Matrix`], which are written.
pub struct RowsMut<'a, D: Device, E: Element> {
    pub(crate) buffer: &'a mut D::Buffer<E>,
    pub(crate) place: Place,
}

/// Where rows lie in their buffer.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) origin: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl Place {
    pub(crate) fn layout(self) -> impl Layout {
        layout!(({self.rows}, {self.columns}):({self.columns}, 1))
    }
}

impl<D: Device, E: Element> Matrix<D, E> {
    pub(crate) fn zeros(device: &D, rows: usize, columns: usize) -> Result<Self> {
        Ok(Self { buffer: device.zeros(rows * columns)?, rows, columns })
    }

    pub(crate) fn upload(device: &D, elements: Vec<E>, columns: usize) -> Result<Self> {
        Ok(Self { rows: elements.len() / columns, buffer: device.upload(elements)?, columns })
    }

    fn place(&self, rows: &Range<usize>) -> Place {
        Place { origin: rows.start * self.columns, rows: rows.len(), columns: self.columns }
    }

    pub(crate) fn all(&self) -> Rows<'_, D, E> {
        self.rows(&(0..self.rows))
    }

    pub(crate) fn all_mut(&mut self) -> RowsMut<'_, D, E> {
        self.rows_mut(&(0..self.rows))
    }

    pub(crate) fn rows(&self, rows: &Range<usize>) -> Rows<'_, D, E> {
        Rows { place: self.place(rows), buffer: &self.buffer }
    }

    pub(crate) fn rows_mut(&mut self, rows: &Range<usize>) -> RowsMut<'_, D, E> {
        RowsMut { place: self.place(rows), buffer: &mut self.buffer }
    }
}

impl<D: Device, E: Element> Rows<'_, D, E> {
    pub(crate) fn input(self) -> Result<impl Readable<E, D> + Argument<In<E>, D>> {
        D::input(self.buffer, self.place.origin, self.place.layout())
    }
}

impl<D: Device, E: Element> RowsMut<'_, D, E> {
    pub(crate) fn output(self) -> Result<impl Writable<E, D>> {
        D::output(self.buffer, self.place.origin, self.place.layout())
    }

    pub(crate) fn tiled_output<const M: usize, const N: usize>(self) -> Result<impl Argument<Out<E, M, N>, D>> {
        D::tiled_output::<E, M, N>(self.buffer, self.place.origin, self.place.layout())
    }
}
