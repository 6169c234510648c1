//! Recording the fault that stops a run, and handing it to the host.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Context;
use crate::{Fault, Status};

impl Context<'_> {
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.status != 0
    }

    pub(crate) fn status(&self) -> u64 {
        self.status
    }

    /// Records a fault, unless there is one already. The run stops when the current call returns.
    #[cold]
    pub fn fail(&mut self, fault: Fault) {
        self.status = self.fault.get_or_insert(fault).status() as u64;
    }

    /// Runs `body`, and records its error or its panic as the run's fault.
    #[inline(always)]
    pub(crate) fn catching<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(|| body(self))) {
            Ok(Ok(result)) => return Some(result),
            Ok(Err(fault)) => self.fail(fault),
            Err(_) => {
                self.fail(Fault::new(Status::Internal, "the runtime panicked; please report this as a bug"))
            }
        }
        None
    }

    /// Removes the fault that stopped the run. Gives it unless the run's [`Extension`](super::Extension) handles it.
    #[cold]
    pub fn take_fault(&mut self) -> Option<Fault> {
        let fault = self.fault.take()?;
        self.status = 0;
        match self.extension.fault_handler() {
            Some(handle) => handle(self, fault).err(),
            None => Some(fault),
        }
    }
}
