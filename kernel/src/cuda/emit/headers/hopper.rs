//! The calls of `hopper.cuh`: barriers, clusters, TMA and what surrounds `wgmma`.

use super::{Expr, Name, Type, argument, pointer_to_one_of};

pub fn tensor_map_type() -> Type {
    Type::structure(Name::new("TensorMap"), [])
}

/// A pointer to an `mbarrier` in shared memory.
pub fn barrier_type() -> Type {
    Type::U64.pointer()
}

declare! {
    fn is_elected() -> Type::Bool;

    fn barrier_init(barrier: barrier_type(), arrivals: Type::U32);
    fn fence_barrier_init();
    fn barrier_arrive(barrier: barrier_type());
    fn barrier_expect(barrier: barrier_type(), bytes: Type::U32);
    fn barrier_arrive_after_copies(barrier: barrier_type());
    fn barrier_wait(barrier: barrier_type(), parity: Type::U32);
    fn sync_warpgroup(warpgroup: Type::U32);
    fn fence_async_proxy();

    fn barrier_arrive_in(block: Type::U32, barrier: barrier_type());
    fn cluster_arrive();
    fn cluster_wait();
    fn cluster_sync();

    fn tma_prepare(map: tensor_map_type());
    fn tma_load(
        to: Type::Void.pointer(), barrier: barrier_type(),
        map: tensor_map_type(), inner: Type::S32, outer: Type::S32, batch: Type::S32
    );
    fn tma_multicast(
        to: Type::Void.pointer(), barrier: barrier_type(),
        map: tensor_map_type(), inner: Type::S32, outer: Type::S32, batch: Type::S32,
        blocks: Type::U16
    );
    fn tma_store(
        from: Type::Void.const_pointer(),
        map: tensor_map_type(), inner: Type::S32, outer: Type::S32, batch: Type::S32
    );
    #[expect(clippy::too_many_arguments, reason = "it has those of the instruction")]
    fn tma_load_nested(
        to: Type::Void.pointer(), barrier: barrier_type(),
        map: tensor_map_type(), inner: Type::S32, outer: Type::S32, first: Type::S32, second: Type::S32, third: Type::S32
    );
    #[expect(clippy::too_many_arguments, reason = "it has those of the instruction")]
    fn tma_multicast_nested(
        to: Type::Void.pointer(), barrier: barrier_type(),
        map: tensor_map_type(), inner: Type::S32, outer: Type::S32, first: Type::S32, second: Type::S32, third: Type::S32,
        blocks: Type::U16
    );
    fn tma_store_nested(
        from: Type::Void.const_pointer(),
        map: tensor_map_type(), inner: Type::S32, outer: Type::S32, first: Type::S32, second: Type::S32, third: Type::S32
    );
    fn tma_store_nothing();
    fn tma_store_wait<pending>();

    fn descriptor(fields: Type::U64, tile: Type::Void.const_pointer(), offset: Type::U32) -> Type::U64;
    fn wgmma_fence();
    fn wgmma_commit();
    fn wgmma_wait<pending>();
    fn stmatrix(row: Type::Void.pointer(), words: Type::U32.const_pointer());
    fn stmatrix_transposed(row: Type::Void.pointer(), words: Type::U32.const_pointer());

    fn release_registers<count>();
    fn claim_registers<count>();
}

/// `values` points to four `f32` or four `s32`.
#[track_caller]
pub fn store_in(block: impl Into<Expr>, to: Expr, values: Expr) -> Expr {
    let block = argument(block, &Type::U32);
    let to = argument(to, &Type::Void.pointer());
    let values = pointer_to_one_of(&[Type::F32, Type::S32], values);
    Expr::call(Name::new("store_in"), vec![block, to, values], Type::Void)
}

#[track_caller]
pub fn fence_accumulator(accumulator: Expr) -> Expr {
    accumulator.check_assignable();
    assert!([Type::F32, Type::S32].contains(accumulator.ty()), "`wgmma` has no {} accumulators", accumulator.ty());
    Expr::call(Name::new("fence_accumulator"), vec![accumulator], Type::Void)
}

#[track_caller]
pub fn fence_fragment(word: Expr) -> Expr {
    word.check_binds_to(&Type::U32);
    Expr::call(Name::new("fence_fragment"), vec![word], Type::Void)
}
