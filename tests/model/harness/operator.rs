//! An operator's commands, given to the queue and to the model.

use std::time::Duration;

use overtake::MessageId;

use super::{Harness, answer, request};
use crate::model::{Id, Payload, Scope};
use crate::scenario::{Command, Name, Pick, TenantCommand};

impl Harness {
    pub(super) fn operate(&mut self, command: Command) {
        let Self { queue, model, .. } = self;
        let last_id = model.last_id();
        // Whether the library and the model each say yes.
        let (said, expected) = match command {
            Command::Cancel(pick) => {
                let (id, number) = recent_id(last_id, pick);
                return assert_eq!(queue.cancel(id), model.cancel(number), "cancel of {id}");
            }
            Command::Reprioritize(pick, to) => {
                let (id, number) = recent_id(last_id, pick);
                (queue.reprioritize(id, to), model.reprioritize(number, to))
            }
            Command::Rerank(pick, rank) => {
                let (id, number) = recent_id(last_id, pick);
                (queue.rerank(id, rank), model.rerank(number, rank))
            }
            Command::Redrive(divisor) => {
                let chosen = |payload: Payload| payload.is_multiple_of(divisor);
                let redriven = queue.redrive(|letter| chosen(letter.payload));
                return assert_eq!(redriven, model.redrive(chosen), "redrive");
            }
            Command::DiscardDeadLetter(pick) => {
                let (id, number) = recent_id(last_id, pick);
                (
                    queue.discard_dead_letter(id),
                    model.discard_dead_letter(number),
                )
            }
            Command::TakeDeadLetters => {
                let taken = answer::dead_letters(&queue.take_dead_letters());
                return assert_eq!(taken, model.take_dead_letters(), "take_dead_letters");
            }
            Command::Drain => return assert_eq!(queue.drain(), model.drain(Scope::Queue), "drain"),
            Command::Pause => {
                queue.pause();
                return model.pause_for(Scope::Queue, Duration::MAX);
            }
            Command::PauseFor(span) => {
                queue.pause_for(span);
                return model.pause_for(Scope::Queue, span);
            }
            Command::Resume => {
                queue.resume();
                return model.resume(Scope::Queue);
            }
            Command::Close => {
                queue.close();
                return model.close();
            }
            Command::SetCapacity(capacity) => (
                queue.set_capacity(capacity).is_ok(),
                model.set_limits(|limits| limits.capacity = capacity),
            ),
            Command::SetMaxInFlight(max) => (
                queue.set_max_in_flight(max).is_ok(),
                model.set_limits(|limits| limits.max_in_flight = max),
            ),
            Command::SetRateLimit(rate) => (
                queue.set_rate_limit(rate).is_ok(),
                model.set_limits(|limits| limits.rate = rate),
            ),
        };
        assert_eq!(said, expected, "{command:?}");
    }

    pub(super) fn operate_tenant(&mut self, name: Name, command: TenantCommand) {
        let (tenant, scope) = (self.queue.tenant(String::from(name)), Scope::Tenant(name));
        match command {
            TenantCommand::SetLimits(own) => {
                let said = tenant.set_limits(own.map(request::tenant_limits)).is_ok();
                assert_eq!(said, self.model.set_tenant_limits(name, own), "{command:?}");
            }
            TenantCommand::PauseFor(span) => {
                tenant.pause_for(span);
                self.model.pause_for(scope, span);
            }
            TenantCommand::Resume => {
                tenant.resume();
                self.model.resume(scope);
            }
            TenantCommand::Drain => {
                assert_eq!(tenant.drain(), self.model.drain(scope), "drain of {name}");
            }
        }
    }

    pub(super) fn shutdown(&mut self) {
        let leftovers = self.queue.shutdown(Duration::ZERO);
        let (waiting, dead, in_flight) = self.model.shutdown();
        let left = leftovers.waiting.iter();
        assert_eq!(
            Vec::from_iter(left.map(|it| (
                it.id.into(),
                it.payload,
                it.priority,
                it.redelivery_count
            ))),
            Vec::from_iter(waiting.iter().map(|it| (
                it.id,
                it.payload,
                it.priority,
                it.redelivery_count
            ))),
            "the waiting leftovers"
        );
        assert_eq!(
            answer::dead_letters(&leftovers.dead),
            dead,
            "the dead leftovers"
        );
        assert_eq!(leftovers.in_flight, in_flight, "in flight at the shutdown");
        self.world.home.keep(leftovers);
    }
}

/// One of the last few ids, whatever has become of it, or the next one to be given.
pub fn recent_id(last_id: Id, Pick(pick): Pick) -> (MessageId, Id) {
    let number = (last_id + 1).saturating_sub(pick as Id % 10).max(1);
    (request::message_id(number), number)
}
