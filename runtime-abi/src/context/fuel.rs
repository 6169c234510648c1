//! The fuel counter, which loops and slow runtime functions count down.

use super::Context;

impl Context<'_> {
    /// Steps that loops may take before the budget is looked at again. It can be below zero.
    #[inline]
    pub fn fuel(&self) -> i64 {
        self.fuel
    }

    /// Replaces the fuel, without changing the count of steps taken.
    #[inline]
    pub fn set_fuel(&mut self, fuel: i64) {
        self.fuel_given = self.fuel_given.wrapping_add(fuel.wrapping_sub(self.fuel));
        self.fuel = fuel;
    }

    /// The steps that the runs on this message have taken so far.
    #[inline]
    pub fn steps(&self) -> u64 {
        self.fuel_given.wrapping_sub(self.fuel) as u64
    }

    /// Counts `steps` as taken, without spending fuel.
    #[inline]
    pub fn add_steps(&mut self, steps: u64) {
        self.fuel_given = self.fuel_given.wrapping_add_unsigned(steps);
    }

    /// Counts work on `bytes` of input against the loop budget, so that a slow loop body cannot outrun it.
    #[inline]
    pub fn charge(&mut self, bytes: usize) {
        const BYTES_PER_STEP: usize = 4;
        self.fuel = self.fuel.wrapping_sub((bytes / BYTES_PER_STEP) as i64);
    }
}
