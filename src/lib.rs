//! An in-process priority queue with acks.
