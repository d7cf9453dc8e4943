package budget_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"mcpipe/lib/internal/budget"
)

func TestAFullBudgetWaitsUntilSomeIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(10)
		if !b.TryAcquire(9) || !b.TryAcquire(100) || b.TryAcquire(1) {
			t.Fatal("want any size while some is left, and none after")
		}
		done := make(chan error, 1)
		go func() { done <- b.Acquire(t.Context(), 5) }()
		b.Release(99)
		synctest.Wait()
		if len(done) > 0 {
			t.Fatal("acquired from a full budget")
		}
		b.Release(1)
		if err := <-done; err != nil || b.Used() != 14 {
			t.Errorf("got %v, and %d are used", err, b.Used())
		}
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	b := budget.New(1)
	b.Add(1)
	cause := errors.New("gone")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if err := b.Acquire(ctx, 1); !errors.Is(err, cause) || b.Used() != 1 {
		t.Errorf("got %v, and %d are used", err, b.Used())
	}
}

func TestManyUsersStayWithinTheLimitAndOneMessage(t *testing.T) {
	const limit, size = 10, 4
	b := budget.New(limit)
	var users sync.WaitGroup
	for range 16 {
		users.Go(func() {
			for range 1000 {
				if err := b.Acquire(t.Context(), size); err != nil || b.Used() >= limit+size {
					t.Errorf("got %v, and %d are used", err, b.Used())
				}
				b.Release(size)
			}
		})
	}
	users.Wait()
}
