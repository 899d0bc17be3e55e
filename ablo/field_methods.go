package ablo

// The types in this file are the sets of methods that typed fields embed. The compiler writes
// a method again for each field type that embeds it. With a pointer receiver and no inlining,
// that copy is a single jump, which halves the time to compile a large schema.

type fieldName struct{ f *field }

// Name returns the field's name in the schema, for Query.OrderBy, [Model.Premise] and [OnlyFields].
//
//go:noinline
func (n *fieldName) Name() string { return n.f.name() }

type setter[T, V any] struct{ f *field }

// Set assigns a value.
//
//go:noinline
func (s *setter[T, V]) Set(value V) Assignment[T] { return Assignment[T]{s.f.assign(value)} }

type nullable[T any] struct{ f *field }

// IsNull matches rows in which the field is null.
//
//go:noinline
func (n *nullable[T]) IsNull() Clause { return n.f.own(IsNull(n.f.name())) }

// IsNotNull matches rows in which the field is not null.
//
//go:noinline
func (n *nullable[T]) IsNotNull() Clause { return n.f.own(IsNotNull(n.f.name())) }

// Clear assigns null.
//
//go:noinline
func (n *nullable[T]) Clear() Assignment[T] { return Assignment[T]{n.f.assign(nil)} }

type comparisons[V any] struct{ f *field }

// Eq matches rows in which the field equals value.
//
//go:noinline
func (c *comparisons[V]) Eq(value V) Clause { return c.f.compare(Eq, value) }

// Ne matches rows in which the field differs from value.
//
//go:noinline
func (c *comparisons[V]) Ne(value V) Clause { return c.f.compare(Ne, value) }

// Lt matches rows in which the field is below value.
//
//go:noinline
func (c *comparisons[V]) Lt(value V) Clause { return c.f.order(Lt, value) }

// Le matches rows in which the field is at most value.
//
//go:noinline
func (c *comparisons[V]) Le(value V) Clause { return c.f.order(Le, value) }

// Gt matches rows in which the field is above value.
//
//go:noinline
func (c *comparisons[V]) Gt(value V) Clause { return c.f.order(Gt, value) }

// Ge matches rows in which the field is at least value.
//
//go:noinline
func (c *comparisons[V]) Ge(value V) Clause { return c.f.order(Ge, value) }

// In matches rows in which the field is one of values.
//
//go:noinline
func (c *comparisons[V]) In(values ...V) Clause { return c.f.among("IN", values) }

// NotIn matches rows in which the field is none of values.
//
//go:noinline
func (c *comparisons[V]) NotIn(values ...V) Clause { return c.f.among("NOT IN", values) }

type patterns[V ~string] struct{ f *field }

// Like matches a SQL pattern, as the function [Like] does.
//
//go:noinline
func (p *patterns[V]) Like(pattern V) Clause { return p.f.match(Like, string(pattern)) }

// NotLike is the opposite of Like.
//
//go:noinline
func (p *patterns[V]) NotLike(pattern V) Clause { return p.f.match(NotLike, string(pattern)) }

// ILike is Like without regard to case.
//
//go:noinline
func (p *patterns[V]) ILike(pattern V) Clause { return p.f.match(ILike, string(pattern)) }

// NotILike is the opposite of ILike.
//
//go:noinline
func (p *patterns[V]) NotILike(pattern V) Clause { return p.f.match(NotILike, string(pattern)) }
