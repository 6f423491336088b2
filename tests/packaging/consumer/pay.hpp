#pragma once

#include <idem/idem.hpp>

idem::Outcome<int> pay(idem::RequestIdRegistry<>& payments, int& charges);
