//! The HTTP interface.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::{JsonRejection, PathRejection};
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use overtake::{
    ConfigError, DeadLetter, MessageId, Outcome, Priority, SendError, SendOptions, Status,
    TenantLimits, deserialize_duration, deserialize_rate_limit,
};
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use crate::sms::{PhoneNumber, Sms, Text};
use crate::{Gateway, metrics};

type Shared = State<Arc<Gateway>>;
type Answer = Result<Response, Refusal>;
// Taking these as results lets their errors be answered in JSON too.
type Body<T> = Result<Json<T>, JsonRejection>;
type Id = Result<Path<MessageId>, PathRejection>;

pub fn router(gateway: Arc<Gateway>) -> Router {
    Router::new()
        .route("/sms", post(submit))
        .route("/sms/{id}", get(status).delete(cancel))
        .route("/dead-letters", get(dead_letters))
        .route("/limits/capacity", put(set_capacity))
        .route("/limits/max_in_flight", put(set_max_in_flight))
        .route("/limits/rate_limit", put(set_rate_limit))
        .route("/limits/customers/{name}", put(set_customer_limits))
        .route("/stats", get(stats))
        .route("/metrics", get(scrape))
        .with_state(gateway)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Submission {
    to: PhoneNumber,
    text: Text<1600>,
    customer: Option<Text<64>>,
    priority: Option<Priority>,
    #[serde(default)]
    login_code: bool,
    #[serde(default, deserialize_with = "deserialize_duration")]
    wait: Duration,
}

async fn submit(gateway: Shared, body: Body<Submission>) -> Answer {
    let Json(request) = body?;
    let mut options = if request.login_code {
        SendOptions::new(request.priority.unwrap_or(Priority::HIGHEST)).ttl(gateway.login_code_ttl)
    } else {
        SendOptions::new(request.priority.unwrap_or_default())
    };
    if let Some(Text(customer)) = request.customer {
        options = options.tenant(customer);
    }
    let (to, Text(text)) = (request.to, request.text);
    let (options, ticket) = options.tracked();
    let id = gateway.queue.send_async(Sms { to, text }, options).await?;

    if !request.wait.is_zero()
        && let Ok(outcome) = timeout(request.wait, ticket).await
        // A stop ends every ticket, but its SMS is stored and goes out after the next start.
        && !(outcome == Outcome::Withdrawn && gateway.queue.is_closed())
    {
        return Ok(Json(json!({ "id": id, "outcome": outcome.to_string() })).into_response());
    }
    Ok((StatusCode::ACCEPTED, Json(json!({ "id": id }))).into_response())
}

async fn status(gateway: Shared, id: Id) -> Answer {
    let Path(id) = id?;
    Ok(Json(json!({ "id": id, "status": gateway.queue.status(id) })).into_response())
}

async fn cancel(gateway: Shared, id: Id) -> Answer {
    let Path(id) = id?;
    if gateway.queue.cancel(id).is_some() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let status = gateway.queue.status(id);
    let code = match status {
        Status::Gone => StatusCode::NOT_FOUND,
        _ => StatusCode::CONFLICT,
    };
    Err(Refusal(code, format!("SMS {id} is {status}")))
}

async fn dead_letters(gateway: Shared) -> Response {
    // The text is left out, since it may be a login code.
    let describe = |letter: &DeadLetter<Sms>| {
        json!({
            "id": letter.id,
            "to": letter.payload.to,
            "customer": letter.info().tenant(),
            "priority": letter.priority,
            "redelivery_count": letter.redelivery_count,
            "reason": letter.reason,
            "error": letter.error,
        })
    };
    let queue = &gateway.queue;
    let letters: Vec<_> = queue.browse(|view| view.dead_letters().cloned().collect());
    Json(Vec::from_iter(letters.iter().map(describe))).into_response()
}

async fn set_capacity(gateway: Shared, limit: Body<Option<usize>>) -> Answer {
    changed(gateway.queue.set_capacity(limit?.0))
}

async fn set_max_in_flight(gateway: Shared, limit: Body<Option<usize>>) -> Answer {
    changed(gateway.queue.set_max_in_flight(limit?.0))
}

#[derive(Deserialize)]
struct Rate(#[serde(deserialize_with = "deserialize_rate_limit")] Option<(u32, Duration)>);

async fn set_rate_limit(gateway: Shared, limit: Body<Rate>) -> Answer {
    let Json(Rate(limit)) = limit?;
    changed(gateway.queue.set_rate_limit(limit))
}

async fn set_customer_limits(
    gateway: Shared,
    name: Result<Path<Text<64>>, PathRejection>,
    limits: Body<Option<TenantLimits>>,
) -> Answer {
    let Path(Text(name)) = name?;
    changed(gateway.queue.tenant(name).set_limits(limits?.0))
}

fn changed(result: Result<(), ConfigError>) -> Answer {
    result.map_err(|error| Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, error))?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn stats(gateway: Shared) -> Response {
    Json(gateway.queue.stats()).into_response()
}

async fn scrape(gateway: Shared) -> Answer {
    let text = (gateway.metrics.render())
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

/// An error's status code and its cause.
struct Refusal(StatusCode, String);

impl Refusal {
    fn new(code: StatusCode, cause: impl Display) -> Self {
        Self(code, cause.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<SendError<Sms>> for Refusal {
    fn from(error: SendError<Sms>) -> Self {
        match error {
            SendError::Full(_) => Self::new(StatusCode::TOO_MANY_REQUESTS, error),
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl From<JsonRejection> for Refusal {
    fn from(rejection: JsonRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<PathRejection> for Refusal {
    fn from(rejection: PathRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}
