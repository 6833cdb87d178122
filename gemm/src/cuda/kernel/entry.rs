//! The parameters of a program, and where its kernel finds each in the `Problem`.

use std::cell::RefCell;

use layout_kernel::cuda::emit::headers::hopper::tensor_map_type;
use layout_kernel::cuda::emit::indexing::ceil_div;
use layout_kernel::cuda::emit::{Expr, Field, Signature, Type, Writer};
use layout_kernel::cuda::library::{Assumptions, EntryPoint, Input, Need, Output, Tile};
use layout_kernel::cuda::lower::Mn;

use super::argument::Argument;
use super::order::Order;
use super::size::Size;
use super::spec::{CLayout, LaunchSizes, Stride};
use crate::CustomEpilogue;
use crate::cuda::Dtype;
use crate::cuda::select::batch::BATCH;
use crate::cuda::select::role::Role;

/// A scalar parameter.
#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    Alpha,
    Beta,
    Size(Size),
    /// The last matrix in a tensor map. The map of an operand that the whole batch shares has only one.
    LastMatrix(Role),
}

#[derive(Clone, Copy, Debug)]
enum Parameter {
    Number(Number),
    Matrix { role: Role, element: Dtype, extents: [Size; 3], order: Order },
    GroupEnds,
}

/// What a tensor map is for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MapUse {
    pub(crate) role: Role,
    pub(crate) element: Dtype,
    /// Whether it is for the matrix's last box, which may have fewer lines.
    pub(crate) is_edge: bool,
}

impl MapUse {
    /// A kernel's maps are sorted by this.
    pub(super) fn order(self) -> (bool, usize) {
        (self.is_edge, self.role as usize)
    }
}

/// An integer of a nested operand, which a kernel finds in its last parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LeafUse {
    pub(crate) role: Role,
    pub(crate) mode: usize,
    pub(crate) leaf: usize,
    /// Whether it is the leaf's extent, and not its stride.
    pub(crate) is_extent: bool,
}

/// A kernel's entry point. A program declares its parameters here while it is recorded.
pub(super) struct Entry {
    name: &'static str,
    known: Option<LaunchSizes>,
    /// The rows and columns of C that one run computes.
    pub(super) tile: Mn,
    /// The function of the formula's custom epilogue.
    pub(super) custom: Option<CustomEpilogue>,
    parameters: RefCell<Vec<Parameter>>,
    /// Those of the source that was last printed.
    pub(super) leaves: RefCell<Vec<LeafUse>>,
}

impl Entry {
    pub(super) fn new(
        name: &'static str,
        known: Option<LaunchSizes>,
        tile: Mn,
        custom: Option<&CustomEpilogue>,
    ) -> Self {
        Self { name, known, tile, custom: custom.cloned(), parameters: RefCell::default(), leaves: RefCell::default() }
    }

    fn add(&self, parameter: Parameter) {
        self.parameters.borrow_mut().push(parameter);
    }

    pub(super) fn number(&self, number: Number, element: Dtype) -> Tile {
        self.add(Parameter::Number(number));
        Tile::declare(element)
    }

    pub(super) fn size(&self, size: Size) -> Tile {
        self.known(size).map_or_else(|| self.number(Number::Size(size), Dtype::I32), Tile::index)
    }

    pub(super) fn input(&self, role: Role, element: Dtype, extents: [Size; 3], order: Order) -> Input {
        self.add(Parameter::Matrix { role, element, extents, order });
        Input::declare(element)
    }

    /// C, which must be the first parameter.
    pub(super) fn output(&self, element: Dtype, matrices: Size, layout: CLayout) -> Output {
        let extents = [Size::M, Size::N, matrices];
        self.add(Parameter::Matrix { role: Role::C, element, extents, order: Order::of_c(layout, element) });
        Output::declare(element, [self.tile.m, self.tile.n])
    }

    /// Divides the rows of C into the problem's groups, and gives the first row of the run's own.
    pub(super) fn group_start(&self) -> Tile {
        self.add(Parameter::GroupEnds);
        Input::declare(Dtype::I32).ends_groups()
    }

    fn known(&self, size: Size) -> Option<i64> {
        match size {
            Size::One => Some(1),
            Size::Fixed(size) => Some(size),
            _ => self.known.map(|sizes| size.of(&sizes)),
        }
    }

    /// `None` unless a tensor map is needed.
    pub(super) fn map(&self, need: Need) -> Option<MapUse> {
        let (Need::Map(parameter) | Need::EdgeMap(parameter)) = need else { return None };
        let Parameter::Matrix { role, element, .. } = self.parameters.borrow()[parameter] else { return None };
        Some(MapUse { role, element, is_edge: matches!(need, Need::EdgeMap(_)) })
    }

    /// `None` unless an integer of a nested operand is needed.
    fn leaf(&self, need: Need) -> Option<LeafUse> {
        let (Need::LeafExtent { parameter, mode, leaf } | Need::Stride { parameter, mode, leaf }) = need else {
            return None;
        };
        let Parameter::Matrix { role, order: Order::Nested(_), .. } = self.parameters.borrow()[parameter] else {
            return None;
        };
        Some(LeafUse { role, mode, leaf, is_extent: matches!(need, Need::LeafExtent { .. }) })
    }

    /// For each parameter, what the source may assume if it is not a scalar.
    pub(super) fn assumptions(&self) -> Vec<Option<Assumptions>> {
        let of = |parameter: Parameter| {
            let (element, extents, order) = parameter.operand()?;
            Some(order.assumptions(element, extents.map(|size| self.known(size))))
        };
        self.parameters.borrow().iter().copied().map(of).collect()
    }

    /// The value of any need but a tensor map or an integer of a nested operand.
    fn value(&self, p: &Argument, need: Need) -> Expr {
        let parameters = self.parameters.borrow();
        let extent = |parameter: usize, mode: usize| {
            let (_, extents, _) = parameters[parameter].operand().expect("it is an operand");
            extents[mode].of(&p.sizes)
        };
        match need {
            Need::Tiles(mode) => ceil_div(extent(0, mode), [self.tile.m, self.tile.n, 1][mode]),
            Need::Extent { parameter, mode } => extent(parameter, mode),
            Need::Scalar(parameter) | Need::Address(parameter) => match parameters[parameter] {
                Parameter::Number(Number::Alpha) => p.alpha(),
                Parameter::Number(Number::Beta) => p.beta(),
                Parameter::Number(Number::Size(size)) => size.of(&p.sizes),
                Parameter::Number(Number::LastMatrix(role)) => {
                    p.strides(role)[BATCH].differs_from(0).select(&p.sizes.batches - 1, 0)
                }
                Parameter::Matrix { role, .. } => p.start(role),
                Parameter::GroupEnds => p.group_ends(),
            },
            Need::Stride { parameter, mode, .. } => match parameters[parameter] {
                // Saying that it fits in 32 bits saves instructions.
                Parameter::Matrix { role, order: Order::Lines(_) | Order::UnpaddedLines(_), .. } if mode != BATCH => {
                    p.strides(role)[mode].cast(&Type::U32)
                }
                Parameter::Matrix { role, .. } => p.strides(role)[mode].clone(),
                Parameter::Number(_) | Parameter::GroupEnds => 0.into(),
            },
            Need::Map(_) | Need::EdgeMap(_) | Need::LeafExtent { .. } => unreachable!("it is in another parameter"),
        }
    }
}

impl Parameter {
    /// The element type, the extents and the order, unless it is a scalar.
    fn operand(self) -> Option<(Dtype, [Size; 3], Order)> {
        match self {
            Self::Number(_) => None,
            Self::Matrix { element, extents, order, .. } => Some((element, extents, order)),
            Self::GroupEnds => {
                Some((Dtype::I32, [Size::One, Size::Batches, Size::One], Order::Strides([Stride::Zero, Stride::One])))
            }
        }
    }
}

/// The kernel takes a `Problem`, and then a tensor map for each matrix that TMA moves, then any edge maps, and last
/// the integers of any nested operands.
impl EntryPoint for Entry {
    fn declare(&self, w: &mut Writer, needs: &[Need]) -> (Signature, Vec<Expr>) {
        let mut signature = Signature::new(self.name, Type::Void);
        let is_rare = |parameter: &Parameter| matches!(*parameter, Parameter::Matrix { role, .. } if role as usize >= Role::USUAL);
        let p = Argument::declare(w, &mut signature, self.known, self.parameters.borrow().iter().any(is_rare));
        let mut values: Vec<_> = needs.iter().map(|_| None).collect();
        let mut maps: Vec<_> =
            needs.iter().enumerate().filter_map(|(place, &need)| Some((self.map(need)?, place))).collect();
        maps.sort_by_key(|(map, _)| map.order());
        for (MapUse { role, is_edge, .. }, place) in maps {
            let name = format!("{}map_{}", if is_edge { "edge_" } else { "" }, Argument::name(role));
            values[place] = Some(signature.reference(&name, &tensor_map_type()));
        }
        let (places, leaves): (Vec<_>, Vec<_>) =
            needs.iter().enumerate().filter_map(|(place, &need)| Some((place, self.leaf(need)?))).unzip();
        if !leaves.is_empty() {
            let ty = w.structure("Leaves", [Field::new("at", Type::S64.array(leaves.len() as i64))]);
            let integers = signature.reference("leaves", &ty).field("at");
            (0..).zip(places).for_each(|(number, place): (i64, _)| values[place] = Some(integers.at(number)));
        }
        self.leaves.replace(leaves);
        let values = values.into_iter().zip(needs).map(|(map, &need)| map.unwrap_or_else(|| self.value(&p, need)));
        (signature, values.collect())
    }
}
