//! Tests against the RabbitMQ nodes at `AMQP_URL` and `STRICT_AMQP_URL`, which
//! `.ci/rabbitmq` provides.

mod connection;
mod declaring;
mod holding;
mod priority;
mod processes;
mod settling;
mod support;
