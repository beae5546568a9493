//! The HTTP interface.

use std::time::Duration;

use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use overtake::{DeadLetter, Priority, PriorityQueue, SendError, SendOptions, Stats};
use serde::Deserialize;
use serde_json::json;

use crate::metrics;
use crate::sms::{PhoneNumber, Sms};

#[derive(Clone)]
struct Gateway {
    queue: PriorityQueue<Sms>,
    login_code_ttl: Duration,
}

pub fn router(queue: PriorityQueue<Sms>, login_code_ttl: Duration) -> Router {
    Router::new()
        .route("/sms", post(submit))
        .route("/dead-letters", get(dead_letters))
        .route("/stats", get(stats))
        .route("/metrics", get(scrape))
        .with_state(Gateway {
            queue,
            login_code_ttl,
        })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Submission {
    to: PhoneNumber,
    text: String,
    priority: Option<Priority>,
    #[serde(default)]
    login_code: bool,
}

async fn submit(
    State(gateway): State<Gateway>,
    body: Result<Json<Submission>, JsonRejection>,
) -> Response {
    let Submission {
        to,
        text,
        priority,
        login_code,
    } = match body {
        Ok(Json(submission)) => submission,
        Err(rejection) => return refusal(rejection.status(), &rejection.body_text()),
    };
    let options = if login_code {
        SendOptions::new(priority.unwrap_or(Priority::HIGHEST)).ttl(gateway.login_code_ttl)
    } else {
        SendOptions::new(priority.unwrap_or_default())
    };
    match gateway.queue.send_async(Sms { to, text }, options).await {
        Ok(id) => (StatusCode::ACCEPTED, Json(json!({ "id": id }))).into_response(),
        Err(error @ SendError::Full(_)) => {
            refusal(StatusCode::TOO_MANY_REQUESTS, &error.to_string())
        }
        Err(error) => refusal(StatusCode::SERVICE_UNAVAILABLE, &error.to_string()),
    }
}

fn refusal(status: StatusCode, error: &str) -> Response {
    (status, Json(json!({ "error": error }))).into_response()
}

async fn dead_letters(State(gateway): State<Gateway>) -> Json<Vec<DeadLetter<Sms>>> {
    Json(
        gateway
            .queue
            .browse(|view| view.dead_letters().cloned().collect()),
    )
}

async fn stats(State(gateway): State<Gateway>) -> Json<Stats> {
    Json(gateway.queue.stats())
}

async fn scrape(State(gateway): State<Gateway>) -> Response {
    match metrics::render(gateway.queue.stats()) {
        Ok(text) => ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response(),
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
    }
}
