package peer

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

var getExtendedTCPTable = windows.NewLazySystemDLL("iphlpapi.dll").NewProc("GetExtendedTcpTable")

func (c connection) isOwners() bool {
	// A row is a MIB_TCPROW_OWNER_PID: a state, two addresses with their ports, and a process.
	const rowSize, localAt, remoteAt, processAt = 24, 4, 12, 20
	for row := range slices.Chunk(connectionRows(), rowSize) {
		if len(row) == rowSize && rowAddress(row[localAt:]) == c.client && rowAddress(row[remoteAt:]) == c.server {
			return runsAsThisUser(binary.LittleEndian.Uint32(row[processAt:]))
		}
	}
	return false
}

// connectionRows returns the rows of the system's table of IPv4 connections.
func connectionRows() []byte {
	const connectionsWithProcess, countSize = 4, 4
	for size := uint32(64 << 10); ; size *= 2 {
		table := make([]byte, size)
		status, _, _ := getExtendedTCPTable.Call(
			uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)), 0, windows.AF_INET, connectionsWithProcess, 0)
		if status == 0 {
			return table[countSize:]
		}
		if windows.Errno(status) != windows.ERROR_INSUFFICIENT_BUFFER {
			return nil
		}
	}
}

func rowAddress(field []byte) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(field)), binary.BigEndian.Uint16(field[4:]))
}

func runsAsThisUser(pid uint32) bool {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
	if err != nil {
		return false
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var token windows.Token
	if err := windows.OpenProcessToken(process, windows.TOKEN_QUERY, &token); err != nil {
		return false
	}
	defer func() { _ = token.Close() }()
	theirs, err := token.GetTokenUser()
	if err != nil {
		return false
	}
	ours, err := windows.GetCurrentProcessToken().GetTokenUser()
	return err == nil && theirs.User.Sid.Equals(ours.User.Sid)
}
