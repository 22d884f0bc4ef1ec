// Package orders is an example: an agent that charges and emails, and a small payment
// and mail service for it to act on. The demo uses both.
package orders

import (
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Where the manifest looks for the service, and for its key.
const (
	Address     = "127.0.0.1:9790"
	KeyVariable = "SHOP_KEY"
)

// Files holds the manifest and its model's script.
//
//go:embed orders.agent model.yaml stock.agent stock.yaml products.sql
var Files embed.FS

// Charge is a payment that was taken.
type Charge struct {
	ID       string `json:"id"`
	Order    string `json:"order"`
	Amount   int    `json:"amount"`
	Refunded bool   `json:"refunded"`
}

// Email is a receipt that was sent.
type Email struct {
	To    string `json:"to"`
	Order string `json:"order"`
}

// Ledger is all that the service has done.
type Ledger struct {
	Charges []Charge `json:"charges"`
	Emails  []Email  `json:"emails"`
}

func (l Ledger) String() string {
	var lines []string
	for _, c := range l.Charges {
		state := "paid"
		if c.Refunded {
			state = "refunded"
		}
		lines = append(lines, fmt.Sprintf("%s: %d EUR for order %s, %s", c.ID, c.Amount, c.Order, state))
	}
	for _, e := range l.Emails {
		lines = append(lines, fmt.Sprintf("receipt for order %s, sent to %s", e.Order, e.To))
	}
	return strings.Join(lines, "\n")
}

// Service takes charges, refunds and emails, and keeps them in memory. It honours
// Idempotency-Key, as a payment provider would.
type Service struct {
	*http.ServeMux
	key string

	mu       sync.Mutex
	ledger   Ledger
	answered map[string]answer
}

type answer struct {
	status int
	body   any
}

func refusal(status int, why string) answer { return answer{status, map[string]string{"error": why}} }

// NewService returns a service that asks for a bearer key, except for GET /ledger.
func NewService(key string) *Service {
	s := &Service{ServeMux: http.NewServeMux(), key: key, answered: map[string]answer{}}
	s.Handle("POST /v1/charges", action(s, s.charge))
	s.Handle("POST /v1/refunds", action(s, s.refund))
	s.Handle("POST /v1/emails", action(s, s.email))
	s.HandleFunc("GET /ledger", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, s.Ledger()) })
	return s
}

// Ledger returns a copy of the ledger.
func (s *Service) Ledger() Ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Ledger{Charges: slices.Clone(s.ledger.Charges), Emails: slices.Clone(s.ledger.Emails)}
}

// action serves a change to the ledger, once for each Idempotency-Key.
func action[T any](s *Service, act func(T) answer) http.HandlerFunc {
	decide := func(w http.ResponseWriter, r *http.Request) answer {
		if r.Header.Get("Authorization") != "Bearer "+s.key {
			return refusal(http.StatusUnauthorized, "the key is wrong")
		}
		var body T
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16)).Decode(&body); err != nil {
			return refusal(http.StatusBadRequest, err.Error())
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		key := r.Header.Get("Idempotency-Key")
		if _, repeat := s.answered[key]; !repeat || key == "" {
			s.answered[key] = act(body)
		}
		return s.answered[key]
	}
	return func(w http.ResponseWriter, r *http.Request) {
		a := decide(w, r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.status)
		// A client that has gone can ask again with its key.
		_ = json.NewEncoder(w).Encode(a.body)
	}
}

func (s *Service) charge(c Charge) answer {
	if c.Order == "" || c.Amount <= 0 {
		return refusal(http.StatusUnprocessableEntity, "a charge needs an order and an amount above zero")
	}
	c.ID, c.Refunded = fmt.Sprintf("ch_%d", len(s.ledger.Charges)+1), false
	s.ledger.Charges = append(s.ledger.Charges, c)
	return answer{http.StatusCreated, c}
}

func (s *Service) refund(of Charge) answer {
	i := slices.IndexFunc(s.ledger.Charges, func(c Charge) bool { return c.ID == of.ID })
	if i < 0 || s.ledger.Charges[i].Refunded {
		return refusal(http.StatusConflict, "there is no such charge to refund")
	}
	s.ledger.Charges[i].Refunded = true
	return answer{http.StatusCreated, s.ledger.Charges[i]}
}

func (s *Service) email(e Email) answer {
	s.ledger.Emails = append(s.ledger.Emails, e)
	return answer{http.StatusCreated, e}
}
