//! Tests against the RabbitMQ at `AMQP_URL`, which `.ci/rabbitmq` provides.

mod connection;
mod priority;
mod processes;
mod settling;
mod support;
